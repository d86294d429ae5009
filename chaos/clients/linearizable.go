package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const searchLimit = 30 * time.Second

// Asks Porcupine whether the row's writes and strong reads have an order that explains them.
//
// A write-behind write is acknowledged before SQL can see it, so it has no order with a later SQL
// write. In that table, SQL writes only `note`, which is judged as an object of its own.
func linearizable(r *row) porcupine.CheckResult {
	objects := [][]int{{token, tally, note}}
	if r.table.behind {
		objects = [][]int{{token, tally}, {note}}
	}
	history := strongHistory(r.history)
	for _, object := range objects {
		result := porcupine.CheckOperationsTimeout(model(object), only(object, history), searchLimit)
		if result != porcupine.Ok {
			return result
		}
	}
	return porcupine.Ok
}

func model(object []int) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return values{} },
		Step: func(before, input, _ any) (bool, any) {
			state, o := before.(values), input.(*operation)
			switch o.action {
			case set:
				state[o.column] = o.operand
				return true, state
			case increment:
				state[tally] += o.operand
				return o.seen[tally] == 0 || o.seen[tally] == state[tally], state
			}
			for _, column := range object {
				if o.seen[column] != state[column] {
					return false, before
				}
			}
			return true, before
		},
	}
}

// Each write of unknown outcome would double the search, so it is settled first, which changes no
// verdict: every write's effect is recognisable. If nothing saw it, any order that works with it
// works without it. Otherwise it took effect before the first reply that shows it.
func strongHistory(history []*operation) []porcupine.Operation {
	var strong []porcupine.Operation
	for _, o := range history {
		if to := settled(o, history); o.action != boundedRead && to != never {
			strong = append(strong, porcupine.Operation{Input: o, Call: int64(o.from), Return: int64(to)})
		}
	}
	return strong
}

// The time by which the operation is known to have taken effect.
func settled(o *operation, history []*operation) time.Duration {
	to := o.to
	if to == never {
		for _, witness := range history {
			if witness.action != boundedRead && o.showsIn(witness.seen) {
				to = min(to, max(witness.to, o.from))
			}
		}
	}
	return to
}

// The operations that bear on the object. It never has the same value twice, so of the reads that
// saw one value, the first to end and the last to begin decide for all. Leaving out the others
// changes no verdict, and spares the search their orders.
func only(object []int, history []porcupine.Operation) []porcupine.Operation {
	var kept []porcupine.Operation
	reads := map[values][]porcupine.Operation{}
	for _, each := range history {
		if o := each.Input.(*operation); !o.isWrite() {
			var seen values
			for _, column := range object {
				seen[column] = o.seen[column]
			}
			reads[seen] = append(reads[seen], each)
		} else if slices.Contains(object, o.column) {
			kept = append(kept, each)
		}
	}
	for _, same := range reads {
		first := slices.MinFunc(same, func(a, b porcupine.Operation) int { return cmp.Compare(a.Return, b.Return) })
		last := slices.MaxFunc(same, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
		if kept = append(kept, first); last.Input != first.Input {
			kept = append(kept, last)
		}
	}
	return kept
}
