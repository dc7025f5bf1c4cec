//! The memory that a graph was lent when it was recorded, and has to be lent at each replay.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::CudaContext;

use super::refusing::Refusing;
use super::stage::is_staged;
use crate::argument::handle::UsedBuffer;
use crate::argument::{Element, Lent};
use crate::cuda::driver::memory::is_reachable;
use crate::cuda::driver::node::range;
use crate::error::Result;

/// The addresses that something may read, or also write.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Access {
    pub range: Range<u64>,
    pub is_write: bool,
}

impl Access {
    pub fn of(buffer: &UsedBuffer, address: u64) -> Self {
        Self { range: range(address, buffer.handle.size()), is_write: buffer.is_mutable() }
    }

    pub fn lies_within(&self, range: &Range<u64>) -> bool {
        range.start <= self.range.start && self.range.end <= range.end
    }
}

struct Loan {
    access: Access,
    /// A kernel that may fill `u8`s may not fill the `bool`s that are later allocated in their place.
    element: Element,
}

impl Loan {
    /// Whether a replay that is lent `self` can do all that one could with `recorded`.
    fn serves_for(&self, recorded: &Self) -> bool {
        let (ours, theirs) = (&self.access.range, &recorded.access.range);
        (ours == theirs || (ours.is_empty() && theirs.is_empty()))
            && self.element.id == recorded.element.id
            && (self.access.is_write || !recorded.access.is_write)
    }
}

impl fmt::Debug for Loan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Access { range: Range { start, end }, is_write } = self.access;
        let (borrow, element) = (if is_write { "&mut " } else { "&" }, self.element.name);
        write!(f, "`{borrow}[{element}]` of {} bytes at {start:#x}", end - start)
    }
}

/// In the order in which the user lists them.
#[derive(Debug)]
pub(super) struct Loans(Vec<Loan>);

impl Loans {
    /// It makes `context` current.
    pub fn new(context: &Arc<CudaContext>, lent: &Lent) -> Result<Self> {
        context.bind_to_thread()?;
        let mut loans = Vec::new();
        for (buffer, &element) in lent.launch.buffers().iter().zip(&lent.elements) {
            let refuse = |cause, fix| Err(Refusing::RECORD.at(buffer.parameter, cause, fix));
            let (owner, address) = (buffer.handle.owner(), buffer.handle.peek(context)?.address);
            if is_staged(owner) {
                return refuse(
                    "it is a view or a temporary of another recording",
                    "lend a buffer that was allocated outside any recording",
                );
            }
            if owner.context() != context && buffer.handle.size() > 0 && !is_reachable(address) {
                return refuse(
                    "it belongs to a context whose memory the stream's cannot reach",
                    "copy it to the stream's context, or enable peer access",
                );
            }
            loans.push(Loan { access: Access::of(buffer, address), element });
        }
        Ok(Self(loans))
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().map(|loan| loan.access.range.clone())
    }

    /// Whether one of the loans allows `access`.
    pub fn allow(&self, access: &Access) -> bool {
        let allows = |Loan { access: lent, .. }: &Loan| {
            access.lies_within(&lent.range) && (lent.is_write || !access.is_write)
        };
        self.0.iter().any(allows)
    }

    /// Refuses a replay that is `lent` anything else. The buffers have their addresses.
    pub fn check_same(&self, lent: &Lent) -> Result<()> {
        const FIX: &str = "lend the same buffers in the same order, and copy new contents into them; \
                           for other buffers, record another graph";
        let (given, recorded) = (lent.elements.len(), self.0.len());
        if given != recorded {
            let cause = format!("it is lent {given} buffers, and the recording had {recorded}");
            return Err(Refusing::REPLAY.error(cause, FIX));
        }
        let buffers = lent.launch.buffers().iter().zip(&lent.elements);
        for ((buffer, &element), recorded) in buffers.zip(&self.0) {
            let given = Loan { access: Access::of(buffer, buffer.address), element };
            if !given.serves_for(recorded) {
                let cause = match self.0.iter().position(|other| given.serves_for(other)) {
                    Some(other) => format!("it was buffer {} in the recording", other + 1),
                    None => format!("it is {given:?}, and the recording had {recorded:?}"),
                };
                return Err(Refusing::REPLAY.at(buffer.parameter, cause, FIX));
            }
        }
        Ok(())
    }
}
