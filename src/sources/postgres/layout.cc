#include "sources/postgres/layout.h"

#include <algorithm>
#include <utility>

namespace freshet::postgres {

Layout::Layout(const TableSchema& schema, uint32_t index, RelationPtr leaf)
    : table(index),
      relation(std::move(leaf)),
      key(schema.key),
      keys_collide(DetailOf(schema).keys_collide),
      has_events(schema.has_events),
      leaves(DetailOf(schema).leaves.size()) {
  for (const Column& column : schema.columns) cells.push_back(relation->Find(column.name));
  for (uint32_t cell = 0; cell < schema.columns.size(); ++cell) {
    const Attribute* const attribute = cells[cell];
    const LabelSteps& steps = DetailOf(schema).label_steps;
    if (!steps.empty() && attribute != nullptr && attribute->is_enum) {
      auto& trusted_from = labels[cell];
      for (const Label& label : attribute->labels) {
        // One that is newer than the notes has changed the fingerprint.
        const auto step = steps.lower_bound(label.oid);
        trusted_from[label.name] = step == steps.end() ? 0 : step->second;
      }
    }
    if (attribute == nullptr || attribute->generated == '\0') continue;
    Formula& formula = formulas.emplace_back(Formula{.cell = cell});
    for (const int number : attribute->inputs) {
      const Attribute* const input = relation->Find(number);
      if (input == nullptr) continue;
      const auto found = std::ranges::find(cells, input);
      formula.inputs.push_back(static_cast<uint32_t>(found - cells.begin()));
      if (found == cells.end()) cells.push_back(input);
    }
  }
}

std::vector<Layout> MakeLayouts(const TableList& tables) {
  std::vector<Layout> layouts;
  for (uint32_t index = 0; index < tables.size(); ++index) {
    for (const RelationPtr& leaf : DetailOf(*tables[index]).leaves) {
      layouts.emplace_back(*tables[index], index, leaf);
    }
  }
  return layouts;
}

}  // namespace freshet::postgres
