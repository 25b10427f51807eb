package v1

import "time"

// GitSourceDocument has the server follow a folder of a Git repository.
type GitSourceDocument struct {
	Header
	Spec GitSourceSpec `json:"spec" required:"true"`
}

// Content implements StoredDocument.
func (s *GitSourceDocument) Content() any { return s.Spec }

// GitSourceSpec is a GitSource as it is written. Each Node in it is a password.
type GitSourceSpec struct {
	Source `json:"-"`

	URL      string `json:"url" required:"true" doc:"https or ssh, as git clone takes it. http only on loopback."`
	Ref      string `json:"ref,omitempty" doc:"A branch or a tag. main if left out."`
	Path     string `json:"path,omitempty" doc:"The folder that holds the documents. The whole repository if left out."`
	Interval string `json:"interval,omitempty" doc:"How often it is polled. 1m if left out."`
	Prune    bool   `json:"prune,omitempty" doc:"Also delete what the source manages and a commit lacks. That always waits for approval."`
	Roles    []Role `json:"roles" required:"true" doc:"All that a commit may do; at most the roles of whoever saves this."`

	Username   string `json:"username,omitempty" doc:"For https. Forges take any with a token."`
	Password   *Node  `json:"password,omitempty" doc:"For https: a password or a token."`
	SSHKey     *Node  `json:"sshKey,omitempty" doc:"For ssh: a private key without a passphrase. It is treated as a password."`
	KnownHosts string `json:"knownHosts,omitempty" doc:"For ssh: the host's keys, as ssh-keyscan prints them."`

	SigningKeys   []string     `json:"signingKeys,omitempty" doc:"Public keys of OpenPGP or SSH. With any, only a commit that one of them has signed is applied."`
	AgeKey        *Node        `json:"ageKey,omitempty" doc:"The age keys that open files encrypted with SOPS. It is treated as a password."`
	WebhookSecret *Node        `json:"webhookSecret,omitempty" doc:"What the forge signs its webhooks with. Without it, the source takes none."`
	Forge         *ForgeSpec   `json:"forge,omitempty" doc:"With it, pull requests are planned and commits get a status."`
	ChartLogins   []ChartLogin `json:"chartLogins,omitempty" doc:"For the private repositories of charts."`
}

// ForgeSpec is the API of the service that hosts a repository.
type ForgeSpec struct {
	Source `json:"-"`

	Type  ForgeType `json:"type" required:"true" enum:"github,gitlab,gitea"`
	URL   string    `json:"url,omitempty" doc:"The repository's web page, if that does not follow from the source's url."`
	Token *Node     `json:"token,omitempty" doc:"The source's password if left out."`
}

// ForgeType names a forge's API.
type ForgeType string

// The forges.
const (
	ForgeGitHub ForgeType = "github"
	ForgeGitLab ForgeType = "gitlab"
	ForgeGitea  ForgeType = "gitea"
)

// ChartLogin opens the repositories of charts at or below a URL.
type ChartLogin struct {
	Source `json:"-"`

	Repo     string `json:"repo" required:"true" doc:"Such as oci://registry.example.org/charts."`
	Username string `json:"username,omitempty"`
	Password *Node  `json:"password" required:"true"`
}

// GitSource is a stored one, without its passwords.
type GitSource struct {
	GitSourceDocument
	Status GitSourceStatus `json:"status"`
}

// GitSourceState sums up how a source is doing.
type GitSourceState string

// The states of a source.
const (
	SourcePending    GitSourceState = "Pending"
	SourceWaiting    GitSourceState = "WaitingForApproval"
	SourceRollingOut GitSourceState = "RollingOut"
	SourceSynced     GitSourceState = "Synced"
	SourceHalted     GitSourceState = "Halted"
	SourceFailed     GitSourceState = "Failed"
)

// GitSourceStatus tells how far a source has come.
type GitSourceStatus struct {
	State  GitSourceState `json:"state" enum:"Pending,WaitingForApproval,RollingOut,Synced,Halted,Failed"`
	Commit string         `json:"commit" doc:"The last commit that was applied, or empty. One that waits for approval is not applied yet."`
	Error  string         `json:"error" doc:"Why the newest commit is not applied or has stopped, or empty."`

	Problems   Problems     `json:"problems,omitempty" doc:"The errors and warnings of the newest commit's files."`
	Head       Commit       `json:"head,omitzero" doc:"The newest commit that the source has read."`
	Plans      []SourcePlan `json:"plans,omitempty" doc:"The plans that carry out that commit."`
	SyncedAt   time.Time    `json:"syncedAt,omitzero" doc:"When it last planned a commit. A poll that finds nothing new is not recorded."`
	ForgeError string       `json:"forgeError,omitempty" doc:"Why comments or commit statuses are out of date."`
	WebURL     string       `json:"webURL,omitempty" doc:"The repository's web page, if it is known."`
	WebhookURL string       `json:"webhookURL,omitempty" doc:"Where the forge is to send its webhooks."`

	PullRequests []PullRequest `json:"pullRequests,omitempty" doc:"The open ones, without their plans."`
}

// SourcePlan is one of a commit's plans.
type SourcePlan struct {
	ID      string       `json:"id"`
	Addon   string       `json:"addon,omitempty"`
	State   PlanState    `json:"state"`
	Rollout RolloutState `json:"rollout,omitempty"`
}

// Commit is the commit of Git that something comes from. Its author and message are as Git has them, and prove nothing.
type Commit struct {
	SHA     string `json:"sha"`
	Author  string `json:"author,omitempty"`
	Message string `json:"message,omitempty" doc:"Its first 1,000 bytes."`
	URL     string `json:"url,omitempty" doc:"Its web page, if that is known."`
}

// Short returns the start of its SHA, for messages.
func (c Commit) Short() string { return c.SHA[:min(len(c.SHA), 12)] }

// PullRequest is an open pull request, or merge request, to a source's branch.
type PullRequest struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
	Author string `json:"author"`
	URL    string `json:"url,omitempty"`
	Head   string `json:"head" doc:"The SHA of its newest commit."`
	Fork   bool   `json:"fork,omitempty"`

	State        PullRequestState `json:"state" enum:"NotPlanned,Planned,Failed"`
	Error        string           `json:"error,omitempty" doc:"Why it has no plan, or one that cannot start."`
	Placeholders bool             `json:"placeholders,omitempty" doc:"Its plan was rendered with placeholders for all secrets."`
	Outdated     bool             `json:"outdated,omitempty" doc:"Its plan has changed since its commit was first planned, so its merge will wait for approval."`
	Plan         *Plan            `json:"plan,omitempty" doc:"What merging it would do. It cannot be started. Not in lists."`
}

// PullRequestState tells whether a pull request's newest commit has a plan.
type PullRequestState string

// The states of a pull request. One from a fork is not planned until a maintainer asks.
const (
	PullNotPlanned PullRequestState = "NotPlanned"
	PullPlanned    PullRequestState = "Planned"
	PullFailed     PullRequestState = "Failed"
)

// PullRequestApproval has a pull request planned anew, also one from a fork. The new plan counts as the reviewed one.
type PullRequestApproval struct {
	Head string `json:"head" doc:"The SHA of the commit that the caller has read. If the pull request has moved on, the reply is 409."`
}

// SyncOptions are the choices in syncing a source at once.
type SyncOptions struct {
	Overwrite bool `json:"overwrite,omitempty" doc:"This once, overwrite edits from elsewhere, and take documents from other sources. It requires the source's roles."`
}
