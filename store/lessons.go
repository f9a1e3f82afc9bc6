package store

import (
	"encoding/binary"
	"strconv"
	"time"
)

// A Standing is whether a lesson is in force.
type Standing string

// The standings. The last two are kept so that the same is not learned again.
const (
	InForce  Standing = "in force"
	Proposed Standing = "proposed"
	Gone     Standing = "gone"
)

// Lesson is a file of the learned repository, with how it has fared on this machine.
type Lesson struct {
	Key        int64
	Folder, ID string
	Path, File string
	Subject    string // what its vector is made of
	Standing   Standing
	Untried    bool

	Confidence      float64 // as it was at Since
	Since           int64   // Unix seconds
	Good, Bad, Seen int
}

const lessonColumns = "key, lessons.folder, id, path, file, subject, standing, untried, confidence, since, good, bad, seen"

func (l *Lesson) columns() []any {
	return []any{
		&l.Key, &l.Folder, &l.ID, &l.Path, &l.File, &l.Subject, &l.Standing, &l.Untried,
		&l.Confidence, &l.Since, &l.Good, &l.Bad, &l.Seen,
	}
}

// PutLesson stores a file. With the same subject it keeps its vector, and with the same standing too, its confidence.
func (t *Tx) PutLesson(l Lesson) error {
	return t.exec(`
		INSERT INTO lessons (folder, id, path, file, subject, standing, untried, confidence, since)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 1, ?8)
		ON CONFLICT DO UPDATE SET
			(path, file, subject, standing, untried) = (?3, ?4, ?5, ?6, ?7),
			seen = iif(?6 = 'gone', 1, seen),
			vector = iif(subject = ?5, vector, NULL),
			confidence = iif((subject, standing) = (?5, ?6), confidence, 1),
			since = iif((subject, standing) = (?5, ?6), since, ?8)`,
		l.Folder, l.ID, l.Path, l.File, l.Subject, l.Standing, l.Untried, time.Now().Unix())
}

const setGone = "UPDATE lessons SET standing = 'gone', untried = 0, seen = 1, confidence = 1, since = ?"

// SetGone takes a lesson out of force. Its memory then fades as a new lesson would.
func (t *Tx) SetGone(folder, id string) error {
	return t.exec(setGone+" WHERE folder = ? AND id = ?", time.Now().Unix(), folder, id)
}

// SetAllGone is for a repository that has been replaced.
func (t *Tx) SetAllGone() error { return t.exec(setGone, time.Now().Unix()) }

// SetTried takes a lesson from the queue of trials, unless it has changed since it was read.
func (t *Tx) SetTried(l Lesson) error {
	return t.exec("UPDATE lessons SET untried = 0 WHERE key = ? AND file = ?", l.Key, l.File)
}

// CountSeen notes that a lesson's failure has been drawn again.
func (t *Tx) CountSeen(key int64) error {
	return t.exec("UPDATE lessons SET seen = seen + 1 WHERE key = ?", key)
}

// ChangeLesson changes the record of one in force, if there is one.
func (t *Tx) ChangeLesson(folder, id string, change func(*Lesson)) error {
	lessons, err := query(t, (*Lesson).columns,
		"SELECT "+lessonColumns+" FROM lessons WHERE folder = ? AND id = ? AND standing = 'in force'", folder, id)
	if len(lessons) == 0 {
		return err
	}
	l := &lessons[0]
	change(l)
	return t.exec("UPDATE lessons SET (confidence, since, good, bad) = (?, ?, ?, ?) WHERE key = ?",
		l.Confidence, l.Since, l.Good, l.Bad, l.Key)
}

// DeleteLesson forgets one altogether.
func (t *Tx) DeleteLesson(key int64) error {
	return t.execEach([]string{"DELETE FROM lesson_signs WHERE rowid = ?", "DELETE FROM lessons WHERE key = ?"}, key)
}

// DeleteLessons forgets all of a folder's.
func (t *Tx) DeleteLessons(folder string) error {
	keys, err := query(t, oneColumn[int64], "SELECT key FROM lessons WHERE folder = ?", folder)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := t.DeleteLesson(key); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) lessons(where string, args ...any) ([]Lesson, error) {
	return query(s, (*Lesson).columns, "SELECT "+lessonColumns+" FROM lessons "+where, args...)
}

func (s *Store) firstLesson(where string, args ...any) (Lesson, error) {
	return queryOne(s, (*Lesson).columns, "SELECT "+lessonColumns+" FROM lessons "+where, args...)
}

// Lesson returns one of any standing, or one whose Key is 0.
func (s *Store) Lesson(folder, id string) (Lesson, error) {
	return s.firstLesson("WHERE folder = ? AND id = ?", folder, id)
}

// HasLessons reports whether a folder has any, of any standing.
func (s *Store) HasLessons(folder string) (bool, error) {
	keys, err := query(s, oneColumn[int64], "SELECT key FROM lessons WHERE folder = ? LIMIT 1", folder)
	return keys != nil, err
}

// Lessons returns all of a folder's, oldest first.
func (s *Store) Lessons(folder string) ([]Lesson, error) {
	return s.lessons("WHERE folder = ? ORDER BY key", folder)
}

// UntriedLesson returns the oldest, or one whose Key is 0.
func (s *Store) UntriedLesson(folder string) (Lesson, error) {
	return s.firstLesson("INDEXED BY untried_lessons WHERE folder = ? AND untried ORDER BY key LIMIT 1", folder)
}

// FadedLessons returns those whose confidence, halved for each half-life since, is under a floor.
func (s *Store) FadedLessons(floor float64, halfLife time.Duration) ([]Lesson, error) {
	return s.lessons("WHERE standing != 'proposed' AND confidence * pow(0.5, (?1 - since) / ?2) < ?3",
		time.Now().Unix(), halfLife.Seconds(), floor)
}

// UnembeddedLessons returns some that have no vector.
func (s *Store) UnembeddedLessons(folder string, most int) ([]Lesson, error) {
	return s.lessons("INDEXED BY unembedded_lessons WHERE folder = ? AND vector IS NULL LIMIT ?", folder, most)
}

// ForgetVectors is for a change of the model that makes them.
func (t *Tx) ForgetVectors() error {
	return t.execEach([]string{"DELETE FROM lesson_signs", "UPDATE lessons SET vector = NULL"})
}

// SetVector does nothing if the lesson has changed since it was read.
func (t *Tx) SetVector(l Lesson, vector []float32) error {
	changed, err := execReturning[int64](t,
		"UPDATE lessons SET vector = ? WHERE key = ? AND subject = ? RETURNING key", floats(vector), l.Key, l.Subject)
	if changed == nil {
		return err
	}
	if err := t.exec("DELETE FROM lesson_signs WHERE rowid = ?", l.Key); err != nil {
		return err
	}
	return t.exec("INSERT INTO lesson_signs (rowid, folder, signs) VALUES (?, ?, vec_bit(?))", l.Key, l.Folder, signs(vector))
}

// A Match is a lesson and its cosine similarity.
type Match struct {
	Lesson
	Similarity float64
}

// shortlist is how many lessons are compared exactly. They are chosen by their vectors' signs, which are a 32nd of the bytes.
const shortlist = 24

// NearLessons returns those of any standing that pass a threshold, nearest first.
func (s *Store) NearLessons(folder string, vector []float32, threshold float64) ([]Match, error) {
	columns := func(m *Match) []any { return append(m.columns(), &m.Similarity) }
	return query(s, columns, `
		WITH near AS MATERIALIZED (
			SELECT rowid AS found FROM lesson_signs
			WHERE folder = ?1 AND signs MATCH vec_bit(?2) AND k = `+strconv.Itoa(shortlist)+`
		)
		SELECT * FROM (
			SELECT `+lessonColumns+`,
				iif(length(vector) = length(?3), 1 - vec_distance_cosine(vector, ?3), -2) AS similarity
			FROM near CROSS JOIN lessons ON key = found
		) WHERE similarity >= ?4 ORDER BY similarity DESC`, folder, signs(vector), floats(vector), threshold)
}

func floats(vector []float32) []byte {
	bytes, _ := binary.Append(nil, binary.LittleEndian, vector)
	return bytes
}

// signs has one size for all models: a longer vector is cut.
func signs(vector []float32) []byte {
	bits := make([]byte, 512/8)
	for i, x := range vector[:min(len(vector), 8*len(bits))] {
		if x > 0 {
			bits[i/8] |= 1 << (i % 8)
		}
	}
	return bits
}
