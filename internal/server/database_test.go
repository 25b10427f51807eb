package server

import (
	"database/sql"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/test/lab"
)

func TestASecondServerOnTheSameFolderIsRefused(t *testing.T) {
	config := Config{Storage: Storage{Data: t.TempDir()}}
	err := during(t, config, func(string) {
		if err := during(t, config, func(string) {}); err == nil || !strings.Contains(err.Error(), "another server") {
			t.Errorf("got %v", err)
		}
		if err := config.Backup(t.Context(), filepath.Join(t.TempDir(), "backup")); err != nil {
			t.Error(err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := during(t, config, func(string) {}); err != nil {
		t.Errorf("after the first has ended: %v", err)
	}
}

// awaitAnswer repeats a request until its answer has a text, and returns the status.
func awaitAnswer(t *testing.T, method, url, want string) int {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		request := must(http.NewRequestWithContext(t.Context(), method, url, http.NoBody))
		request.Header.Set("Authorization", "Bearer token")
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Error(err)
			return 0
		}
		answer := string(must(io.ReadAll(response.Body)))
		_ = response.Body.Close()
		if strings.Contains(answer, want) {
			return response.StatusCode
		}
		if time.Now().After(deadline) {
			t.Errorf("%s %s answers %q, not %q", method, url, answer, want)
			return 0
		}
	}
}

func TestAServerIsNotReadyWhileTheDiskIsFull(t *testing.T) {
	for name, storage := range map[string]func(t *testing.T, disk string) Storage{
		"SQLite":     func(_ *testing.T, disk string) Storage { return Storage{Data: disk} },
		"PostgreSQL": postgresOn,
	} {
		t.Run(name, func(t *testing.T) {
			const full = "disk is full"
			disk := lab.SmallDisk(t)
			config := Config{Storage: storage(t, disk), AdminToken: "token"}
			err := during(t, config, func(url string) {
				awaitJobQueues(t, config.Storage)
				free := lab.Fill(t, disk)
				awaitAnswer(t, http.MethodPost, url+"/v1/encryption/rotate", full)
				if status := awaitAnswer(t, http.MethodGet, url+"/readyz", full); status != http.StatusServiceUnavailable {
					t.Errorf("the status is %d", status)
				}
				free()
				awaitAnswer(t, http.MethodGet, url+"/readyz", "ok\n")
				awaitAnswer(t, http.MethodPost, url+"/v1/encryption/rotate", "values")
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}

// awaitJobQueues waits for the last writes of a start. Those come after the server listens, and it ends if they fail.
func awaitJobQueues(t *testing.T, storage Storage) {
	t.Helper()
	driver := "pgx"
	if storage.Database == "" {
		driver = "sqlite"
	}
	db := must(sql.Open(driver, storage.location()))
	defer func() { _ = db.Close() }()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		var started int
		err := db.QueryRowContext(t.Context(), `SELECT COUNT(*) FROM river_queue WHERE name IN ($1, $2, $3)`,
			"steps", "webhooks", "chores").Scan(&started)
		if started == 3 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d job queues have started (%v)", started, err)
		}
	}
}

// postgresOn returns a database whose tables are on a disk. Its write-ahead log is not, as PostgreSQL stops if that has no room.
func postgresOn(t *testing.T, disk string) Storage {
	const nobody = 65534
	postgres, tables := must(lab.StartPostgres(t.Context(), "fsync=off")), filepath.Join(disk, "tables")
	t.Cleanup(func() { _ = postgres.Stop() })
	for _, err := range []error{
		os.Mkdir(tables, 0o700),
		os.Chown(tables, nobody, nobody),
		postgres.Exec(t.Context(), "CREATE TABLESPACE small LOCATION '"+tables+"'"),
		postgres.Exec(t.Context(), "ALTER ROLE slipway SET default_tablespace = small"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return Storage{Data: t.TempDir(), Database: must(postgres.NewDatabase(t.Context()))}
}
