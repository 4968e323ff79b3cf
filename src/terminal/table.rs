//! Lays out rows as aligned columns within a given width.

use super::styled::Styled;

const GAP: usize = 2;

/// What becomes of a cell that is wider than its column.
#[derive(Clone, Copy)]
pub enum Overflow {
    Cut,
    Wrap,
}

/// Returns the width of each column. If they do not all fit in `room`, the widest are narrowed.
pub fn widths(rows: &[Vec<Styled>], room: Option<usize>) -> Vec<usize> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    let Some(room) = room else { return widths };
    let fits = |most: &usize| {
        widths.iter().map(|width| width.min(most) + GAP).sum::<usize>() <= room + GAP
    };
    let most = (2..=room).rev().find(fits).unwrap_or(2);
    widths.iter().map(|width| most.min(*width)).collect()
}

/// Lays out one row as a line, or as several if a cell wraps.
pub fn lines(row: &[Styled], widths: &[usize], overflow: Overflow) -> Vec<Styled> {
    let fit = |(cell, width): (&Styled, &usize)| match overflow {
        Overflow::Wrap if cell.width() > *width => cell.wrapped(*width),
        _ => vec![cell.cut(*width)],
    };
    let cells: Vec<Vec<Styled>> = row.iter().zip(widths).map(fit).collect();
    let mut lines = vec![Styled::default(); cells.iter().map(Vec::len).max().unwrap_or(0)];
    for (cell, width) in cells.into_iter().zip(widths) {
        let mut parts = cell.into_iter();
        for line in &mut lines {
            line.push(parts.next().unwrap_or_default().padded(width + GAP));
        }
    }
    lines
}
