//! What a launch can ask for beyond its grid and its block.

use smallvec::SmallVec;

use crate::cuda::driver::extended::{self, Attribute};

/// Options for [`Kernel::launch_with`](crate::Kernel::launch_with) and
/// [`Builder::launch_with`](crate::Builder::launch_with). The default is a plain launch.
///
/// They work under any of cudarc's CUDA versions. All but [`cooperative`](Self::cooperative) need a
/// driver for CUDA 11.8 or later; with an older one the launch is an
/// [`Error::Unsupported`](crate::Error::Unsupported).
///
/// ```
/// let options = device_repr::LaunchOptions::new().cluster((2, 1, 1)).priority(-1);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct LaunchOptions {
    pub(in crate::cuda) cluster: Option<[u32; 3]>,
    pub(in crate::cuda) priority: Option<i32>,
    pub(in crate::cuda) is_cooperative: bool,
    pub(in crate::cuda) is_dependent: bool,
}

impl LaunchOptions {
    /// No options.
    pub const fn new() -> Self {
        Self { cluster: None, priority: None, is_cooperative: false, is_dependent: false }
    }

    /// Groups the grid's blocks into clusters of this many, which can reach each other's shared
    /// memory. The grid still counts blocks, and is a multiple of the cluster. It needs compute
    /// capability 9.0. As for the driver, `(0, 0, 0)` means no cluster.
    pub const fn cluster(mut self, (x, y, z): (u32, u32, u32)) -> Self {
        self.cluster = if x == 0 && y == 0 && z == 0 { None } else { Some([x, y, z]) };
        self
    }

    /// Keeps all blocks resident at once, so that the whole grid can synchronise.
    pub const fn cooperative(mut self) -> Self {
        self.is_cooperative = true;
        self
    }

    /// Gives the kernel this priority in place of its stream's. A lower number is more urgent, and
    /// the driver clamps it to the device's range.
    pub const fn priority(mut self, priority: i32) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Programmatic dependent launch: the kernel may start before the previous one on its stream
    /// has finished. It must call `cudaGridDependencySynchronize` before it touches memory that the
    /// previous one uses, or it has a data race. A safe launch cannot rely on that call, and so starts
    /// only once the previous kernel has finished.
    ///
    /// Any overlap needs compute capability 9.0.
    pub const fn programmatic_dependent(mut self) -> Self {
        self.is_dependent = true;
        self
    }

    /// Without the overlap with the previous kernel, which may still be using a buffer that this
    /// launch is lent with `&mut`.
    #[inline]
    pub(super) fn in_stream_order(self) -> Self {
        Self { is_dependent: false, ..self }
    }

    /// The options that are set, for a message: "a cluster and a priority".
    pub(super) fn describe(&self) -> String {
        let all = [
            (self.cluster.is_some(), "a cluster"),
            (self.priority.is_some(), "a priority"),
            (self.is_cooperative, "a cooperative grid"),
            (self.is_dependent, "a programmatic dependency"),
        ];
        let set: Vec<_> = all.iter().filter(|(is_set, _)| *is_set).map(|(_, name)| *name).collect();
        set.join(" and ")
    }

    /// The options as `cuLaunchKernelEx` takes them.
    pub(super) fn attributes(&self) -> SmallVec<[Attribute; 4]> {
        let mut attributes = SmallVec::new();
        if self.is_cooperative {
            attributes.push(Attribute::new(extended::COOPERATIVE, &[1]));
        }
        if let Some(cluster) = self.cluster {
            attributes.push(Attribute::new(extended::CLUSTER_DIMENSION, &cluster));
        }
        if self.is_dependent {
            attributes.push(Attribute::new(extended::PROGRAMMATIC_STREAM_SERIALIZATION, &[1]));
        }
        if let Some(priority) = self.priority {
            attributes.push(Attribute::new(extended::PRIORITY, &[priority.cast_unsigned()]));
        }
        attributes
    }

    /// Whether no option is set.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        !self.is_extended() && !self.is_cooperative
    }

    /// Whether only `cuLaunchKernelEx` can make such a launch.
    #[inline]
    pub(super) fn is_extended(&self) -> bool {
        self.cluster.is_some() || self.priority.is_some() || self.is_dependent
    }
}
