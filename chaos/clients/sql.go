package main

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/lib/pq"
)

// The table `churn` has rows inserted and deleted. It is judged only by Redis's final state.
const churnRows = 200

// Another program, which knows nothing of Freshet.
type sqlClient struct {
	*workload
	random *rand.Rand
}

// A sql.DB may repeat a statement whose connection broke. A sql.Conn does not.
func (c *sqlClient) withConnection(use func(*sql.Conn) error) error {
	conn, err := c.database.Load().Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

func (c *sqlClient) write(t *table) error {
	column := note
	if !t.behind {
		column = c.random.IntN(columns)
	}
	return c.withConnection(func(conn *sql.Conn) error {
		write := c.newWrite(direct, column)
		r := t.rowToWrite(c.random, write)
		return c.perform(r, write, func() error {
			_, err := conn.ExecContext(context.Background(), c.upsert(t.name, r.id, write))
			return err
		})
	})
}

func (c *sqlClient) read(t *table) error {
	r := t.rowToRead(c.random)
	read := &operation{action: strongRead, gateway: direct}
	return c.perform(r, read, func() error {
		rows, err := c.selectRows(fmt.Sprint(t.name, " WHERE id = ", r.id))
		read.seen = rows[r.id]
		return err
	})
}

func (c *sqlClient) churn() error {
	id := c.random.IntN(churnRows)
	statement := fmt.Sprint("DELETE FROM churn WHERE id = ", id)
	if c.random.IntN(2) == 0 {
		statement = c.upsert("churn", id, c.newWrite(direct, token))
	}
	_, err := c.database.Load().Exec(statement)
	return err
}

func (c *sqlClient) upsert(table string, id int, write *operation) string {
	column := columnNames[write.column]
	value := fmt.Sprint(write.operand)
	if write.action == increment {
		value += " + " + table + "." + column
	}
	otherwise := "ON DUPLICATE KEY UPDATE"
	if c.Driver == "postgres" {
		otherwise = "ON CONFLICT (id) DO UPDATE SET"
	}
	return fmt.Sprintf("INSERT INTO %s (id, %s) VALUES (%d, %d) %s %s = %s",
		table, column, id, write.operand, otherwise, column, value)
}

func (w *workload) selectRows(from string) (map[int]values, error) {
	result, err := w.database.Load().Query("SELECT id, token, tally, note FROM " + from)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	rows := map[int]values{}
	for result.Next() {
		var id int
		var v values
		if err := result.Scan(&id, &v[token], &v[tally], &v[note]); err != nil {
			return nil, err
		}
		rows[id] = v
	}
	return rows, result.Err()
}
