//! Aligned columns.

use std::io::{self, Write};

use console::{Alignment, Style, measure_text_width, pad_str, style};

use super::escape;

/// Cells and headings are escaped, so they may hold any text from an input.
pub struct Table {
    alignments: Vec<Alignment>,
    rows: Vec<(Vec<String>, Style)>,
}

impl Table {
    /// A heading that starts with `>` marks a column of figures, which is aligned to the right.
    pub fn new(headings: &[&str]) -> Self {
        let alignment =
            |heading: &&str| if heading.starts_with('>') { Alignment::Right } else { Alignment::Left };
        let cells = headings
            .iter()
            .map(|heading| escape(heading.strip_prefix('>').unwrap_or(heading)).into_owned())
            .collect();
        Self { alignments: headings.iter().map(alignment).collect(), rows: vec![(cells, Style::new().dim())] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.styled_row(Style::new(), cells);
    }

    pub fn styled_row(&mut self, style: Style, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push((cells.into_iter().map(|cell| escape(cell.as_ref()).into_owned()).collect(), style));
    }

    /// Writes a blank line, the title and the table. A column that is empty in every row is left out.
    pub fn write(&self, title: &str, out: &mut dyn Write) -> io::Result<()> {
        let cell = |row: usize, column: usize| self.rows[row].0.get(column).map_or("", String::as_str);
        let width = |column| (0..self.rows.len()).map(|row| measure_text_width(cell(row, column))).max();
        let columns: Vec<(usize, usize)> = (0..self.alignments.len())
            .filter(|&column| (1..self.rows.len()).any(|row| !cell(row, column).is_empty()))
            .map(|column| (column, width(column).unwrap_or(0)))
            .collect();
        writeln!(out, "\n{}", style(escape(title)).bold())?;
        for (row, (_, style)) in self.rows.iter().enumerate().filter(|_| !columns.is_empty()) {
            let pad = |&(column, width)| pad_str(cell(row, column), width, self.alignments[column], None);
            let line = columns.iter().map(pad).collect::<Vec<_>>().join("  ");
            writeln!(out, "  {}", style.apply_to(line.trim_end()))?;
        }
        Ok(())
    }
}
