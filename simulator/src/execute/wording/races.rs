//! A race between two threads.

use super::verb;
use crate::address::SHARED;
use crate::execute::Result;
use crate::execute::regions::{Kind, RegionId};
use crate::execute::runner::Runner;
use crate::fault::Rule;
use crate::race::{Conflict, How, Mark, Record, Scope};

impl Runner<'_, '_> {
    /// `mark` is that of the running step's access.
    #[cold]
    pub fn race(
        &mut self,
        id: RegionId,
        Conflict { offset, lane, earlier }: Conflict,
        mark: Mark,
    ) -> Result {
        let (grid, region) = (&*self.grid, &self.grid.regions.all[id]);
        let rule = if region.is_global() { Rule::GlobalRace } else { Rule::SharedRace };
        if grid.allows(rule) {
            return Ok(());
        }
        let start = match region.kind {
            Kind::Allocation { address } => address,
            _ => (self.blocks.iter())
                .find_map(|block| {
                    grid.job.code.shared.arrays.get(id.index().checked_sub(block.shared.index())?)
                })
                .map_or(0, |array| SHARED + array.address),
        };
        let named = grid.name(start + offset as u64, region.element_bytes);
        let (title, element) = (&named.title, named.element(start + offset as u64));
        let (first, second) = (verb(earlier.mark.how()), verb(mark.how()));
        let message = if (earlier.mark.how(), mark.how()) == (How::Store, How::Store) {
            format!("{title}: two threads write different values to {element}, in no order")
        } else if earlier.time == Record::IN_FLIGHT {
            format!("{title}: a thread {second} {element} while an asynchronous copy {first} it")
        } else {
            format!("{title}: one thread {first} {element} and another {second} it, in no order")
        };
        let earlier_lane = earlier.lanes.lowest().unwrap_or(0);
        let mut fault = grid.fault(rule).saying(message).advising(self.race_help(&earlier, mark));
        for (warp, lane, mark) in
            [(earlier.warp, earlier_lane, earlier.mark), (self.number(), lane, mark)]
        {
            let (thread, place) =
                (grid.job.thread(warp, lane), grid.job.place(&grid.sites, mark.site()));
            fault = fault.witness(format!("{thread} {}, {place}", verb(mark.how())));
        }
        Err(self.grid.stop(fault))
    }

    fn race_help(&self, earlier: &Record, mark: Mark) -> &'static str {
        let scopes = [earlier.mark.scope(), mark.scope()];
        if earlier.time == Record::IN_FLIGHT {
            "wait for the copy in the thread that made it, and put a barrier after that"
        } else if scopes.iter().all(Option::is_some) && scopes != [Some(Scope::Device); 2] {
            "give both atomics a scope that has both threads in it"
        } else if earlier.warp == self.number() {
            "a warp's threads need not run in step; give each its own element, use atomics, \
             or put `__syncwarp()` between the two"
        } else if earlier.warp.block() == self.number().block() {
            "give each thread its own element, use atomics, or put `__syncthreads()` between the two"
        } else {
            "give each block its own elements, use atomics, or make two launches; to pass data through \
             an atomic flag, both sides need `__threadfence()`"
        }
    }
}
