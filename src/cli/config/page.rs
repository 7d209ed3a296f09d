//! A page of headed rows, each with a dim remark to its right.

use anstyle::Style;

use crate::{
    cli::output::{BOLD, DIM},
    text::printable,
};

/// Remarks line up after the widest row that is no wider than this.
const COLUMN: usize = 60;

#[derive(Default)]
pub struct Page {
    sections: Vec<Section>,
}

pub struct Section {
    heading: String,
    rows: Vec<(String, String)>,
}

impl Page {
    /// Starts a section. It is left out if it stays empty.
    pub fn section(&mut self, heading: &str) -> &mut Section {
        self.styled_section(heading, Style::new())
    }

    pub fn styled_section(&mut self, heading: &str, colour: Style) -> &mut Section {
        let style = colour.effects(BOLD.get_effects());
        self.sections.push_mut(Section {
            heading: format!("{style}{heading}{style:#}"),
            rows: Vec::new(),
        })
    }

    pub fn render(&self) -> String {
        let rows = self.sections.iter().flat_map(|section| &section.rows);
        let widths = rows
            .filter(|(_, remark)| !remark.is_empty())
            .map(|(text, _)| text.chars().count());
        let width = widths.filter(|&width| width <= COLUMN).max().unwrap_or(0);
        let line = |(text, remark): &(String, String)| match remark.as_str() {
            "" => format!("  {text}\n"),
            _ => format!("  {text:width$}  {DIM}{remark}{DIM:#}\n"),
        };
        let sections = self
            .sections
            .iter()
            .filter(|section| !section.rows.is_empty());
        let sections = sections.map(|Section { heading, rows }| {
            format!("{heading}\n{}", rows.iter().map(line).collect::<String>())
        });
        sections.collect::<Vec<_>>().join("\n")
    }
}

impl Section {
    /// Both parts are escaped here.
    pub fn row(&mut self, text: impl AsRef<str>, remark: impl AsRef<str>) {
        self.rows
            .push((printable(text.as_ref()), printable(remark.as_ref())));
    }

    /// Many short `words` with one label and remark, as few rows as will hold them.
    pub fn wrapped(&mut self, label: &str, words: impl IntoIterator<Item = String>, remark: &str) {
        let mut lines: Vec<String> = Vec::new();
        for word in words {
            match lines.last_mut() {
                Some(line) if line.len() + word.len() < COLUMN => *line = format!("{line} {word}"),
                _ => lines.push(format!("{label}{word}")),
            }
        }
        for line in lines {
            self.row(line, remark);
        }
    }
}
