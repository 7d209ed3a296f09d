//! Drawing inheritance.

use crate::authoring::listing::Branch;

/// Deeper branches are drawn at this depth, so that a long chain stays on the screen.
const MAX_DEPTH: usize = 12;

/// Draws the branches of a tree one after another, in their order.
#[derive(Default)]
pub struct Tree {
    /// For each level above the next branch, whether a sibling is still to come.
    open: Vec<bool>,
}

impl Tree {
    pub fn draw(&mut self, branch: &Branch) -> String {
        let Some(above) = branch.depth.min(MAX_DEPTH).checked_sub(1) else {
            return branch.name.into();
        };
        self.open.truncate(above);
        let lines = self.open.iter().map(|open| if *open { "│ " } else { "  " });
        let fork = if branch.is_last { "└ " } else { "├ " };
        let drawn = lines.chain([fork, branch.name]).collect();
        self.open.push(!branch.is_last);
        drawn
    }
}
