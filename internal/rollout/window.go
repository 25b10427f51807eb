package rollout

import (
	"strings"
	"time"
	_ "time/tzdata" // A window's zone must mean the same in an image that has no zone files.

	"github.com/robfig/cron/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

type window struct {
	opens    cron.Schedule
	duration time.Duration
	zone     *time.Location
}

type windows []window

func (r *reader) windows(written []v1.Window) (all windows) {
	for _, w := range written {
		all = append(all, r.window(w))
	}
	return all
}

func (r *reader) window(written v1.Window) window {
	w := window{duration: r.duration(written.Source, "duration", written.Duration, time.Minute)}
	var err error
	if w.zone, err = time.LoadLocation(written.TimeZone); err != nil || written.TimeZone == "Local" {
		r.Add(written.At("timeZone"), "timeZone", "timeZone: %s is not an IANA name, such as Europe/Oslo", problem.Quote(written.TimeZone))
	}
	if strings.Contains(written.Cron, "TZ=") {
		r.Add(written.At("cron"), "cron", "cron: give the zone as timeZone")
		return w
	}
	switch w.opens, err = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(written.Cron); {
	case written.Cron == "": // Reading the document has reported that.
	case err != nil:
		r.Add(written.At("cron"), "cron", "cron: %v; give the minute, hour, day of the month, month and day of the week", err)
	case w.opens.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero(): // It looks five years ahead.
		r.Add(written.At("cron"), "cron", "cron: %s never comes", problem.Quote(written.Cron))
	}
	return w
}

// Opens returns the first moment from now on at which one of the wave's windows is open.
func (wave Wave) Opens(now time.Time) (first time.Time) {
	for _, w := range wave.windows {
		if opens := w.opens.Next(now.Add(-w.duration).In(w.zone)); first.IsZero() || opens.Before(first) {
			first = opens
		}
	}
	return latest(first, now)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
