package store

import (
	"database/sql"

	_ "modernc.org/sqlite/vec" // SQLite's search of vectors
)

// Tx is a change in progress.
type Tx struct {
	store *Store
	tx    *sql.Tx
}

func (s *Store) prepared(query string) (*sql.Stmt, error) {
	if statement, ok := s.statements.Load(query); ok {
		return statement.(*sql.Stmt), nil
	}
	statement, err := s.db.Prepare(query)
	if err == nil {
		s.statements.Store(query, statement)
	}
	return statement, err
}

func (t *Tx) exec(query string, args ...any) error {
	statement, err := t.store.prepared(query)
	if err == nil {
		_, err = t.tx.Stmt(statement).Exec(args...)
	} else { // it is prepared on another connection, which doesn't see the tables of a migration in progress
		_, err = t.tx.Exec(query, args...)
	}
	return err
}

func oneColumn[T any](v *T) []any { return []any{v} }

// query returns a value for each row, scanned into the places that columns names.
func query[T any](s *Store, columns func(*T) []any, text string, args ...any) ([]T, error) {
	statement, err := s.prepared(text)
	if err != nil {
		return nil, explain(err)
	}
	values, err := scan(statement, columns, args)
	return values, explain(err)
}

// queryIn is query within a change.
func queryIn[T any](t *Tx, columns func(*T) []any, text string, args ...any) ([]T, error) {
	statement, err := t.store.prepared(text)
	if err != nil {
		return nil, err
	}
	return scan(t.tx.Stmt(statement), columns, args)
}

func scan[T any](statement *sql.Stmt, columns func(*T) []any, args []any) ([]T, error) {
	rows, err := statement.Query(args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		values = append(values, *new(T))
		if err := rows.Scan(columns(&values[len(values)-1])...); err != nil {
			return nil, err
		}
	}
	return values, rows.Err()
}
