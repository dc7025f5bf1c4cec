//! What a node of a graph does to memory, as far as the driver can say.

use std::mem::MaybeUninit;
use std::ops::Range;

use cudarc::driver::DriverError;
use cudarc::driver::sys::{self, CUDA_MEMCPY3D, CUgraphNode, CUmemorytype, CUresult};

// Values of `CUgraphNodeType`, to which newer drivers add.
const COPY: u32 = 1;
const FILL: u32 = 2;
const CHILD_GRAPH: u32 = 4;
const ALLOCATE: u32 = 10;
const FREE: u32 = 11;

/// The name of a node. It means nothing once its graph is destroyed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct Node(pub(super) CUgraphNode);

// SAFETY: the handle is only compared, except by `unsafe` functions that demand its graph.
unsafe impl Send for Node {}
// SAFETY: as for `Send`.
unsafe impl Sync for Node {}

/// The ranges are of addresses.
pub(crate) enum Work {
    /// An end that is a CUDA array has an empty range.
    Copy {
        from: Range<u64>,
        to: Range<u64>,
    },
    /// A copy that was given an end as host memory, even if that end is unified.
    HostCopy,
    Fill(Range<u64>),
    Allocate(Range<u64>),
    Free(u64),
    ChildGraph,
    /// A kernel, or a kind of node that no safe call of cudarc's makes.
    Other,
}

impl Work {
    /// # Safety
    ///
    /// The node's graph has not been destroyed.
    pub(super) unsafe fn of(node: CUgraphNode) -> Result<Self, DriverError> {
        // SAFETY: the caller vouches for the node. Each call is the one for its kind, and fills in a valid
        // value of the type that it is given. The kind is read as a number, since it may be a new one.
        unsafe {
            Ok(match ask(|kind: *mut u32| sys::cuGraphNodeGetType(node, kind.cast()))? {
                COPY => Self::copy(&ask(|copy| sys::cuGraphMemcpyNodeGetParams(node, copy))?),
                FILL => {
                    let fill = ask(|fill| sys::cuGraphMemsetNodeGetParams(node, fill))?;
                    let row = fill.width * fill.elementSize as usize;
                    Self::Fill(range(fill.dst, fill.height.saturating_sub(1) * fill.pitch + row))
                }
                ALLOCATE => {
                    // Only these two fields are read, since the driver may leave an enum in another unset.
                    let all = ask(|all: *mut MaybeUninit<sys::CUDA_MEM_ALLOC_NODE_PARAMS>| {
                        sys::cuGraphMemAllocNodeGetParams(node, all.cast())
                    })?;
                    Self::Allocate(range((*all.as_ptr()).dptr, (*all.as_ptr()).bytesize))
                }
                FREE => Self::Free(ask(|address| sys::cuGraphMemFreeNodeGetParams(node, address))?),
                CHILD_GRAPH => Self::ChildGraph,
                _ => Self::Other,
            })
        }
    }

    fn copy(copy: &CUDA_MEMCPY3D) -> Self {
        if [copy.srcMemoryType, copy.dstMemoryType].contains(&CUmemorytype::CU_MEMORYTYPE_HOST) {
            return Self::HostCopy;
        }
        let end = |kind, base: u64, [x, y, z]: [usize; 3], pitch: usize, rows: usize| {
            if kind == CUmemorytype::CU_MEMORYTYPE_ARRAY {
                return 0..0;
            }
            let offset = |y: usize, z: usize| (z * rows + y) * pitch;
            let last_row = offset(copy.Height.saturating_sub(1), copy.Depth.saturating_sub(1));
            range(base + (offset(y, z) + x) as u64, last_row + copy.WidthInBytes)
        };
        let CUDA_MEMCPY3D { srcMemoryType, srcDevice, srcPitch, srcHeight, .. } = *copy;
        let CUDA_MEMCPY3D { dstMemoryType, dstDevice, dstPitch, dstHeight, .. } = *copy;
        let from = [copy.srcXInBytes, copy.srcY, copy.srcZ];
        let to = [copy.dstXInBytes, copy.dstY, copy.dstZ];
        Self::Copy {
            from: end(srcMemoryType, srcDevice, from, srcPitch, srcHeight),
            to: end(dstMemoryType, dstDevice, to, dstPitch, dstHeight),
        }
    }
}

pub(crate) fn range(start: u64, size: usize) -> Range<u64> {
    start..start.saturating_add(size as u64)
}

/// # Safety
///
/// If `call` succeeds, it has made a valid `T` of the zeros that it is given.
unsafe fn ask<T>(call: impl FnOnce(*mut T) -> CUresult) -> Result<T, DriverError> {
    let mut answer = MaybeUninit::zeroed();
    call(answer.as_mut_ptr()).result()?;
    // SAFETY: the call has succeeded.
    Ok(unsafe { answer.assume_init() })
}
