//! A thread, and where it is in the source.

use crate::execute::Job;
use crate::execute::cluster::coordinates;
use crate::execute::sites::Sites;
use crate::lanes::WARP;
use crate::race::{Site, WarpNumber};

impl Job<'_> {
    pub fn witness(&self, sites: &Sites, warp: WarpNumber, lane: usize, site: Site) -> String {
        format!("in {}, {}", self.thread(warp, lane), self.place(sites, site))
    }

    pub fn thread(&self, warp: WarpNumber, lane: usize) -> String {
        let [x, y, z] = coordinates((warp.in_block() * WARP + lane) as u64, self.launch.block);
        let [block_x, block_y, block_z] = self.block_index(warp.block());
        format!("thread ({x}, {y}, {z}) of block ({block_x}, {block_y}, {block_z})")
    }

    /// The kernel's own line, and then those of the functions that it calls from there.
    pub fn place(&self, sites: &Sites, site: Site) -> String {
        let positions = sites
            .outwards(self.code, site)
            .flat_map(|(function, step)| self.code.functions[function].lines.outwards(step.line));
        let mut lines: Vec<_> = positions
            .filter_map(|position| {
                Some(format!("{}:{}", self.code.files.get(&position.file)?, position.line))
            })
            .collect();
        lines.dedup();
        lines.reverse();
        if lines.len() > 4 {
            lines.splice(2..lines.len() - 2, ["…".to_owned()]);
        }
        if !lines.is_empty() {
            return format!("at {}", lines.join(", then "));
        }
        let offset = sites.outwards(self.code, site).next().map_or(0, |(_, step)| step.text_offset);
        let line = self.image.line_at(offset);
        format!("at line {line} of the PTX (`-lineinfo` adds the source's)")
    }
}
