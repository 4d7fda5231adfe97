//! A plan as a graph: each task stands to the right of those that it waits for.

use std::collections::HashMap;

use maud::{Markup, html};
use orch_core::{session::TaskRecord, words::list};

use crate::outline::session as outline;

const WIDTH: usize = 216;
const HEIGHT: usize = 56;
const COLUMN_GAP: usize = 56;
const ROW_GAP: usize = 16;

pub(super) fn graph(tasks: &[TaskRecord]) -> Markup {
    let index: HashMap<_, _> = tasks.iter().zip(0..).map(|(task, at)| (&task.id, at)).collect();
    let after: Vec<Vec<usize>> = tasks
        .iter()
        .map(|task| task.after.iter().filter_map(|id| index.get(id).copied()).collect())
        .collect();
    let corners = corners(&after);
    let width = corners.iter().map(|(x, _)| x + WIDTH).max().unwrap_or(0);
    let height = corners.iter().map(|(_, y)| y + HEIGHT + ROW_GAP).max().unwrap_or(0);
    html! {
        div.scroll {
            div.graph style={ "width:" (width) "px;height:" (height) "px" } {
                svg width=(width) height=(height) aria-hidden="true" {
                    @for (sources, &to) in after.iter().zip(&corners) {
                        @for &from in sources { path d=(arrow(corners[from], to)) {} }
                    }
                }
                @for (task, &corner) in tasks.iter().zip(&corners) { (node(task, corner)) }
            }
        }
    }
}

fn node(task: &TaskRecord, (x, y): (usize, usize)) -> Markup {
    let waits = (!task.after.is_empty()).then(|| format!("After {}", list(&task.after)));
    let style = format!("left:{x}px;top:{y}px;width:{WIDTH}px;height:{HEIGHT}px");
    html! {
        a.(outline::task(task.status)) href={ "#task-" (task.id) } title=[waits] style=(style) {
            span { strong { (task.id) } small { (task.status) } }
            span.quiet { (task.title) }
        }
    }
}

/// The top left corner of each task. Its column is the longest chain that leads to it.
fn corners(after: &[Vec<usize>]) -> Vec<(usize, usize)> {
    let mut columns = vec![0; after.len()];
    // A plan is usually written in order, and then the second pass finds nothing to move.
    for _ in 0..after.len() {
        let mut moved = false;
        for (task, sources) in after.iter().enumerate() {
            let column = sources.iter().map(|&source| columns[source] + 1).max().unwrap_or(0);
            moved |= std::mem::replace(&mut columns[task], column) != column;
        }
        if !moved {
            break;
        }
    }
    let mut filled: HashMap<usize, usize> = HashMap::new();
    let corner = |column: usize| {
        let row = *filled.entry(column).and_modify(|row| *row += 1).or_default();
        (column * (WIDTH + COLUMN_GAP), row * (HEIGHT + ROW_GAP))
    };
    columns.into_iter().map(corner).collect()
}

/// An arrow that skips a column runs between the rows, so that it touches no task on its way.
fn arrow(from: (usize, usize), to: (usize, usize)) -> String {
    let bend = |x: usize, from_y: usize, to_y: usize| {
        let middle = x + COLUMN_GAP / 2;
        format!("H{x}C{middle} {from_y} {middle} {to_y} {} {to_y}", x + COLUMN_GAP)
    };
    let (start, start_y, end_y) = (from.0 + WIDTH, from.1 + HEIGHT / 2, to.1 + HEIGHT / 2);
    let line = if to.0 <= start + COLUMN_GAP {
        bend(start, start_y, end_y)
    } else {
        let between = from.1 + HEIGHT + ROW_GAP / 2;
        bend(start, start_y, between) + &bend(to.0 - COLUMN_GAP, between, end_y)
    };
    format!("M{start} {start_y}{line}m-6-4 6 4-6 4")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_stands_right_of_all_it_waits_for_whatever_the_order_of_the_plan() {
        let (column, row) = (WIDTH + COLUMN_GAP, HEIGHT + ROW_GAP);
        let corners = corners(&[vec![1, 2], vec![2], vec![], vec![]]);
        assert_eq!(corners, [(2 * column, 0), (column, 0), (0, 0), (0, row)]);
    }
}
