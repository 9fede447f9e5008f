//! Draws the steps of a formula or of a workflow, for a terminal or for Mermaid.

use std::collections::BTreeMap;

use renderdag::{Ancestor, GraphRowRenderer, Renderer};

use crate::output::{line, table};

/// One step. Each comes after all that it needs.
pub(super) struct Node<'a, const N: usize> {
    pub(super) name: &'a str,
    pub(super) needs: &'a [String],
    pub(super) glyph: char,
    pub(super) cells: [String; N],
}

/// A table with one row for each step, and beside it the lines that lead from step to step.
pub(super) fn draw<const N: usize>(headings: [&str; N], nodes: &[Node<'_, N>]) -> String {
    let mut followers = BTreeMap::<&str, Vec<_>>::new();
    for node in nodes {
        node.needs
            .iter()
            .for_each(|need| followers.entry(need).or_default().push(Ancestor::Parent(node.name)));
    }
    let mut renderer = GraphRowRenderer::new().output().with_min_row_height(1).build_box_drawing();
    let lanes = Vec::from_iter(nodes.iter().map(|node| {
        renderer.next_row(
            node.name,
            followers.remove(node.name).unwrap_or_default(),
            node.glyph.into(),
            String::new(),
        )
    }));
    let width =
        lanes.iter().flat_map(|it| it.lines()).map(|it| it.chars().count()).max().unwrap_or(0);
    let rows = table(headings, nodes.iter().map(|node| node.cells.clone()), "");
    let mut drawing = String::new();
    for (lanes, row) in [""].into_iter().chain(lanes.iter().map(String::as_str)).zip(rows.lines()) {
        // The renderer sets a step without edges apart by an empty line.
        let lanes = lanes.trim_start_matches('\n');
        let (beside, below) = lanes.split_once('\n').unwrap_or((lanes, ""));
        drawing += &format!("{beside:width$}  {row}\n{below}");
    }
    drawing
}

/// A flowchart. Whatever a user has written is given as character codes, and so stays text.
pub(super) fn mermaid<const N: usize>(nodes: &[Node<'_, N>]) -> String {
    let numbers =
        BTreeMap::from_iter(nodes.iter().enumerate().map(|(number, node)| (node.name, number)));
    let coded = |letter: char| match letter.is_alphanumeric() || " -_./,()".contains(letter) {
        true => letter.to_string(),
        false => format!("#{};", u32::from(letter)),
    };
    let mut chart = String::from("flowchart TD\n");
    for (number, node) in nodes.iter().enumerate() {
        let cells = node.cells.iter().filter(|cell| !["", "-"].contains(&cell.as_str()));
        let label =
            Vec::from_iter(cells.map(|cell| String::from_iter(line(cell).chars().map(coded))));
        chart += &format!("  s{number}[\"{}\"]\n", label.join("<br>"));
        let needs = node.needs.iter().filter_map(|need| numbers.get(need.as_str()));
        chart.extend(needs.map(|need| format!("  s{need} --> s{number}\n")));
    }
    chart
}
