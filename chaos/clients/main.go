// The clients of a chaos run, and the checks of what they saw. chaos/run.py starts the servers,
// causes the faults, and drives this program: the settings are its argument, in JSON, and each line
// of input is one of these commands, answered by a line of JSON.
//
//	progress  the clients' clock, and how many operations the gateways have served
//	hold      answers once no write-behind write is under way, and lets none begin
//	release   ends that
//	source S  SQL clients go to that server from now on
//	stop      true once every client has succeeded once more, and ended
//	drain     true once the write-behind queue is in the database
//	check     the report
package main

import (
	"bufio"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"time"
)

type settings struct {
	Seed     uint64   `json:"seed"`
	Gateways []string `json:"gateways"`
	Driver   string   `json:"driver"`
	Source   string   `json:"source"`
	BoundMs  int      `json:"bound_ms"`
	Eventual bool     `json:"eventual"` // Read at that level, and expect as much as ever.
	PauseMs  int      `json:"pause_ms"` // About how long each client rests, if not for a moment.
}

type report struct {
	Succeeded  map[string]int        `json:"succeeded"` // By route and action.
	Unknown    int                   `json:"unknown"`
	Violations map[string]*violation `json:"violations"`
}

func main() {
	w := &workload{
		through: newTable("through", false),
		behind:  newTable("behind", true),
		start:   time.Now(),
		errors:  map[string]uint{},
	}
	require(json.Unmarshal([]byte(os.Args[1]), &w.settings))
	w.seeds = rand.New(rand.NewPCG(w.Seed, 0))
	w.useSource(w.Source)
	w.startClients()

	answers := json.NewEncoder(os.Stdout)
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		require(answers.Encode(w.obey(commands.Text())))
	}
}

func (w *workload) obey(command string) any {
	switch verb, argument, _ := strings.Cut(command, " "); verb {
	case "progress":
		return map[string]any{"seconds": time.Since(w.start).Seconds(), "served": w.served.Load()}
	case "hold":
		w.queueing.Lock()
		return true
	case "release":
		w.queueing.Unlock()
		return true
	case "source":
		w.useSource(argument)
		return true
	case "stop":
		return w.stopClients()
	case "drain":
		return w.drain()
	case "check":
		return w.check()
	}
	panic("no such command: " + command)
}

func (w *workload) useSource(source string) {
	database, err := sql.Open(w.Driver, source)
	require(err)
	database.SetMaxIdleConns(16)
	if old := w.database.Swap(database); old != nil {
		go old.Close() // It waits for the queries under way.
	}
}

func (w *workload) drain() bool {
	l := link{address: w.Gateways[0]}
	defer l.close()
	_, err := l.do("FRESHET.FLUSH")
	if err != nil {
		w.noteError(fmt.Errorf("FRESHET.FLUSH: %w", err))
	}
	return err == nil
}

func (w *workload) check() report {
	c := checker{time.Duration(w.BoundMs) * time.Millisecond, map[string]*violation{}}
	result := report{Succeeded: map[string]int{}, Violations: c.violations}
	for _, t := range []*table{w.through, w.behind} {
		from := time.Since(w.start)
		stored, err := w.selectRows(t.name)
		require(err)
		to := time.Since(w.start)
		for _, r := range t.rows {
			result.count(r)
			c.check(r, &operation{action: strongRead, gateway: direct, from: from, to: to, seen: stored[r.id]})
		}
	}
	return result
}

func (result *report) count(r *row) {
	for _, o := range r.history {
		if o.to == never {
			result.Unknown++
		} else {
			result.Succeeded[fmt.Sprint(o.route(), ": ", o.action)]++
		}
	}
}

func require(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
