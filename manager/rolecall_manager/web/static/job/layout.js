// Where each task of a graph stands: in columns, with a lane for each arrow that crosses one.

import { sum } from "../format.js";

export const HEIGHT = 56;
const [LANE_HEIGHT, GAP] = [4, 14];

/** For each task, its column, and those of its needs that no other need implies. */
function ranked(tasks) {
  const byId = new Map(tasks.map((task, index) => [task.id, { task, bit: 1n << BigInt(index) }]));
  function rank(node) {
    if (node.needs) return node;
    Object.assign(node, { needs: [], column: 0, ancestors: 0n });
    const needed = node.task.needs.filter((id) => byId.has(id)).map((id) => rank(byId.get(id)));
    const implied = needed.reduce((all, each) => all | each.ancestors, 0n);
    node.needs = needed.filter((each) => !(implied & each.bit));
    node.ancestors = needed.reduce((all, each) => all | each.bit, implied);
    node.column = Math.max(0, ...needed.map((each) => each.column + 1));
    return node;
  }
  return [...byId.values()].map(rank);
}

/** Gives places, each with its `column`, its middle `y`, the places that lead to it, and a `task` unless it is a lane. */
export function layOut(tasks) {
  const [nodes, columns] = [ranked(tasks), []];
  const add = (place) => (columns[place.column] ??= []).push(place) && place;
  function exitOf(node, column) {
    node.lanes ??= [node];
    while (node.column + node.lanes.length <= column) {
      node.lanes.push(add({ column: node.column + node.lanes.length, from: [node.lanes.at(-1)] }));
    }
    return node.lanes[column - node.column];
  }
  for (const node of nodes) add(node).from = node.needs.map((need) => exitOf(need, node.column - 1));

  const room = (place) => (place.task ? HEIGHT : LANE_HEIGHT) + GAP;
  const pull = (place) =>
    place.task?.kind === "baseline" ? -1 : sum(place.from, (each) => each.y) / (place.from.length || 1);
  const height = Math.max(...columns.map((column) => sum(column, room))) - GAP;
  for (const column of columns) {
    let top = (height - sum(column, room)) / 2;
    for (const place of column.sort((one, other) => pull(one) - pull(other))) {
      place.y = top + room(place) / 2;
      top += room(place);
    }
  }
  return { places: columns.flat(), columns: columns.length, height };
}
