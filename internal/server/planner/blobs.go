package planner

// Save implements plan.Baseline.
func (s *snapshot) Save(content []byte) (string, error) {
	digest := s.db.Key().Digest(content)
	return digest, s.revisions.added.Add(digest, content)
}
