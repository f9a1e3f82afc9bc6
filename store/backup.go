package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
)

// Backup copies the database of a state folder, as it is at one moment, into another. A daemon may be running.
func Backup(ctx context.Context, from, to string) error {
	source, target := filepath.Join(from, fileName), filepath.Join(to, fileName)
	if _, err := os.Stat(source); err != nil {
		return err
	}
	if err := os.WriteFile(target, nil, 0o600); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", address(source))
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(driver any) error { // by pages, since VACUUM INTO may renumber the rows that the vectors' index refers to
		backup, err := driver.(interface {
			NewBackup(string) (*sqlite.Backup, error)
		}).NewBackup(address(target))
		if err != nil {
			return err
		}
		_, err = backup.Step(-1)
		return errors.Join(err, backup.Finish())
	})
}
