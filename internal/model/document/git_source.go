package document

import v1 "github.com/slipway-fleet/slipway/api/v1"

func checkGitSource(*v1.GitSourceDocument) (problems v1.Problems) { return problems }
