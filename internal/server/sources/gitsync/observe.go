package gitsync

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// observe notes a source's status for the metrics, and logs each new error once. A source that stops may have no forge to tell.
func (s *Service) observe(src *source, w *watcher) {
	status := src.status()
	s.watchers.mutex.Lock()
	before := w.status
	w.status = status
	s.watchers.mutex.Unlock()

	log := s.Log.With("workspace", src.Workspace, "source", src.Name)
	switch status.Error {
	case before.Error:
	case "":
		log.Info("a source has recovered", "commit", status.Head.SHA)
	default:
		log.Warn("a source has stopped", "commit", status.Head.SHA, "error", v1.RedactURLs(status.Error))
	}
	if status.ForgeError != "" && status.ForgeError != before.ForgeError {
		log.Warn("a source cannot use its forge", "error", v1.RedactURLs(status.ForgeError))
	}
}

// Count returns how many sources of all workspaces are in a state, as far as this replica has seen.
func (s *Service) Count(state v1.GitSourceState) (count int) {
	s.watchers.mutex.Lock()
	defer s.watchers.mutex.Unlock()
	for _, w := range s.watchers.bySource {
		if w.status.State == state {
			count++
		}
	}
	return count
}
