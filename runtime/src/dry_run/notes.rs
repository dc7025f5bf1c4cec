//! What a dry run did not see of each buffer, and why.

use super::launch::Launch;
use super::machine::events::{Doubt, Unknown};
use super::machine::value::Place;
use super::program::Unreadable;
use super::trace::Trace;
use super::usage::Origin;
use super::wording::Names;
use crate::image::Signature;
use crate::report::list;

const NONE: &str = "any access to";
const SOME: &str = "some accesses to";
const OUT_OF_STEPS: &str = "the dry run's budget of steps ran out";

impl Trace {
    /// The lines that a report lists as "not checked". Buffers with the same reason share one.
    pub fn notes(&self, launch: &Launch, signature: &Signature) -> Vec<String> {
        // A proof does not keep what it has passed over.
        if self.is_proof() {
            return Vec::new();
        }
        let names = Names { launch, signature };
        let mut groups: Vec<((&str, String), Vec<String>)> = Vec::new();
        for (place, address) in launch.possible_addresses() {
            for gap in self.gaps(launch, place, address) {
                match groups.iter_mut().find(|(other, _)| *other == gap) {
                    Some((_, buffers)) => buffers.push(names.numbered_and_named(place)),
                    None => groups.push((gap, vec![names.numbered_and_named(place)])),
                }
            }
        }
        // A kernel's variables are left unchecked too.
        let is_unsaid = |why: &String| groups.iter().all(|((_, other), _)| other != why);
        let general = self
            .why_cut_short()
            .filter(is_unsaid)
            .map(|why| format!("some memory accesses, since {why}"));
        let note = |((what, why), buffers): &((&str, String), Vec<String>)| {
            format!("{what} {}, since {why}", list(buffers, "and"))
        };
        let grid = (self.seen.is_grid_unchecked)
            .then(|| format!("whether the grid is large enough, since {OUT_OF_STEPS}"));
        general.chain(groups.iter().map(note)).chain(grid).collect()
    }

    /// What was not checked of the memory at the argument in `place`, and why.
    fn gaps(&self, launch: &Launch, place: Place, address: u64) -> Vec<(&'static str, String)> {
        let is_seen = self.usage(Origin::Argument(place)).is_some();
        let is_buffer = launch.buffer_at(place).is_some();
        if !(is_seen || is_buffer || launch.is_pointer(place)) {
            return Vec::new();
        }
        let doubt = self.seen.events.doubt_about(place.origin());
        let mut reasons = Vec::from_iter(doubt.map(|doubt| self.explain(doubt)));
        // A null pointer is how a kernel is told that there is no such buffer.
        if is_buffer || address != 0 {
            reasons.extend(self.why_cut_short());
            if reasons.is_empty() && !is_seen {
                reasons.push("none of the threads that ran makes one".to_owned());
            }
        }
        let mut gaps =
            Vec::from_iter(reasons.into_iter().map(|why| (if is_seen { SOME } else { NONE }, why)));
        if is_seen && !is_buffer && address != 0 {
            gaps.push((
                "the length of",
                "a raw address has none; at most its allocation is known".to_owned(),
            ));
        }
        gaps
    }

    fn explain(&self, doubt: &Doubt) -> String {
        let why = match doubt.unknown {
            Unknown::Branch => "a branch on data comes first",
            Unknown::Address => "the address depends on data",
            Unknown::Origin => "the address is masked, or is made from several buffers",
            Unknown::Size => "the bytes that an instruction uses are not known",
        };
        let at = self.body.program.as_ref().ok().and_then(|program| program.source(doubt.line));
        format!("{why}{}", at.map_or(String::new(), |at| format!(", at {at}")))
    }

    /// Why no thread ran, or why some were not followed to their end.
    pub(super) fn why_cut_short(&self) -> impl Iterator<Item = String> {
        let unreadable = self.body.program.as_ref().err();
        let reasons = [
            (self.has_other_block, "the block is not the kernel's `.reqntid`"),
            (
                self.seen.events.lost_a_thread,
                "the kernel makes a call that the dry run cannot follow",
            ),
            (self.seen.events.ran_out_of_steps, OUT_OF_STEPS),
        ];
        let others =
            reasons.into_iter().filter(|(applies, _)| *applies).map(|(_, why)| why.to_owned());
        unreadable
            .map(|Unreadable(why)| format!("the kernel's body cannot be read: {why}"))
            .into_iter()
            .chain(others)
    }
}
