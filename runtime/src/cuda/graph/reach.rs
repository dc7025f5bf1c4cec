//! Holds every node of a finished recording to the memory that a replay will have.
//!
//! The closure can call all of cudarc, which tells us nothing, so this goes by what the driver says.

use std::collections::HashSet;
use std::ops::Range;

use super::launches::Launches;
use super::loans::{Access, Loans};
use super::refusing::Refusing;
use crate::cuda::driver::graph::Step;
use crate::cuda::driver::node::Work;
use crate::error::{Error, Result};

/// What each step reads and writes, as far as that is known. Allocating and freeing count as writing.
/// It refuses an access outside the `loans` and the temporaries that exist at its step.
pub(super) fn accesses(
    steps: &[Step],
    launches: &Launches,
    loans: &Loans,
) -> Result<Vec<Vec<Access>>> {
    let (launches, mut temporaries) = (launches.by_node(), Vec::<Range<u64>>::new());
    let read = |range: &Range<u64>| Access { range: range.clone(), is_write: false };
    let write = |range: &Range<u64>| Access { range: range.clone(), is_write: true };
    let mut all = Vec::new();
    for step in steps {
        let launch = launches.get(&step.node);
        let mut accesses = match &step.work {
            Work::Copy { from, to } => vec![read(from), write(to)],
            Work::HostCopy => return Err(has_host_copy()),
            Work::Fill(range) => vec![write(range)],
            Work::Allocate(range) => {
                temporaries.push(range.clone());
                vec![write(range)]
            }
            Work::Free(start) => {
                let freed = temporaries.iter().find(|range| range.start == *start);
                vec![write(freed.ok_or_else(frees_other_memory)?)]
            }
            Work::ChildGraph => return Err(has_child_graph()),
            Work::Other => Vec::new(),
        };
        accesses.extend(launch.iter().flat_map(|launch| launch.accesses.clone()));
        accesses.retain(|access| !access.range.is_empty());
        let is_allowed = |access: &&Access| {
            loans.allow(access) || temporaries.iter().any(|range| access.lies_within(range))
        };
        if let Some(access) = accesses.iter().find(|access| !is_allowed(access)) {
            let subject = match (launch, &step.work) {
                (Some(launch), _) => format!("a launch of `{}`", launch.kernel),
                (None, Work::Fill(_)) => "a fill".to_owned(),
                (None, _) => "a copy".to_owned(),
            };
            return Err(not_lent(&subject, access));
        }
        if let Work::Free(start) = step.work {
            temporaries.retain(|range| range.start != start);
        }
        all.push(accesses);
    }
    Ok(all)
}

/// Refuses an update with a step that it would ignore. The temporaries only stand for recorded ones, so
/// it does no harm to ignore how `alloc_zeros` fills them.
pub(super) fn check_only_launches(steps: &[Step], launches: &Launches) -> Result<()> {
    let (launches, mut temporaries) = (launches.by_node(), HashSet::new());
    for step in steps {
        match &step.work {
            Work::Allocate(range) => _ = temporaries.insert(range),
            Work::Fill(range) if temporaries.contains(&range) => {}
            Work::Free(_) => {}
            Work::Other if launches.contains_key(&step.node) => {}
            _ => {
                return Err(Refusing::UPDATE.error(
                    "the closure has queued a copy, a fill or a launch by other means than this crate, \
                     and an update cannot change those",
                    "leave it out, or keep the value that changes in a buffer that the graph is lent",
                ));
            }
        }
    }
    Ok(())
}

fn not_lent(subject: &str, Access { range, is_write }: &Access) -> Error {
    let (verb, borrow) = if *is_write { ("writes", " with `&mut`") } else { ("reads", "") };
    let (size, start) = (range.end - range.start, range.start);
    Refusing::RECORD.error(
        format!(
            "{subject} {verb} {size} bytes at {start:#x}, which the graph was not lent{borrow}, and \
             which could be freed before a replay"
        ),
        "add that buffer to those of `Graph::record`, and use its view",
    )
}

/// Even within a unified buffer that was lent: the slice may be of another type than the buffer, such as
/// `bool` for `u8`, and nothing keeps the bytes valid for that type.
fn has_host_copy() -> Error {
    Refusing::RECORD.error(
        "the closure copies to or from a slice of the host's, which a replay does not borrow",
        "upload and download between replays, or lend a unified buffer and `memcpy_dtod` with its view",
    )
}

fn frees_other_memory() -> Error {
    let cause = "the closure frees a buffer that another capture has allocated";
    Refusing::RECORD.error(cause, "drop that buffer outside the recording")
}

fn has_child_graph() -> Error {
    let cause = "the closure has put another graph into it, whose buffers are not known";
    Refusing::RECORD.error(cause, "make that graph's calls again in the closure")
}
