//! Whether the driver will take a grid and a block. We judge them first, since the driver says
//! "invalid argument" for nearly every fault, and a launch that it rejects spoils a graph capture.

use crate::image::LaunchBounds;
use crate::report::{Finding, Rule};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The cluster that the launch asks for. The kernel may have been compiled for one too.
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared: u32,
}

/// The most blocks that a grid can have in x, y and z, on any device.
pub(crate) const MAX_BLOCKS: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// What the device and the function allow.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub device_threads: u32,
    pub function_threads: u32,
    pub registers_per_thread: u32,
    pub registers_per_block: u32,
    pub static_shared: u32,
    pub dynamic_shared: u32,
    /// Static and dynamic together, after opting in.
    pub device_shared: u32,
    pub bounds: LaunchBounds,
}

impl Limits {
    /// The limits that every device has, and none of those that differ between devices.
    pub fn of_any_device(bounds: LaunchBounds) -> Self {
        Self {
            grid: MAX_BLOCKS,
            block: [1024, 1024, 64],
            device_threads: 1024,
            function_threads: bounds.max_block.map_or(1024, |most| volume(most).min(1024) as u32),
            registers_per_thread: 0,
            registers_per_block: u32::MAX,
            static_shared: 0,
            dynamic_shared: u32::MAX,
            device_shared: u32::MAX,
            bounds,
        }
    }
}

/// The block that some drivers take whatever `.reqntid` says, and replace by the required one.
pub(crate) const PLACEHOLDER_BLOCK: [u32; 3] = [1, 1, 1];

impl Geometry {
    /// Whether the grid and the block are within `limits`, and there is no cluster. Then
    /// [`judge`](Self::judge), which takes far longer, could object only to the dynamic shared memory.
    #[cfg(feature = "cudarc")]
    #[inline(always)]
    pub fn plainly_fits(&self, limits: &Limits) -> bool {
        // Taking 1 wraps an empty dimension round to the largest number.
        let fits =
            |asked: [u32; 3], most: [u32; 3]| (0..3).all(|at| asked[at].wrapping_sub(1) < most[at]);
        fits(self.grid, limits.grid)
            && fits(self.block, limits.block)
            && volume(self.block) <= limits.device_threads.min(limits.function_threads).into()
            && limits.bounds.required_block.is_none_or(|required| required == self.block)
            && self.cluster.or(limits.bounds.cluster).is_none()
    }

    /// The faults for which every driver rejects the launch.
    pub fn judge(&self, limits: &Limits) -> Vec<Finding> {
        let (mut findings, bounds) = (Vec::new(), &limits.bounds);
        let threads = volume(self.block);
        if threads == 0 || matches!(self.grid, [0, _, _] | [_, 0, _] | [_, _, 0]) {
            findings.push(self.empty());
        }
        let is_over =
            |[x, y, z]: [u32; 3], most: [u32; 3]| x > most[0] || y > most[1] || z > most[2];
        let is_over_device = threads > limits.device_threads.into();
        if is_over_device || is_over(self.grid, limits.grid) || is_over(self.block, limits.block) {
            findings.push(self.over_device(limits));
        }
        // The function's limit decides, and `.maxntid` only explains it.
        if threads > limits.function_threads.into() {
            findings.extend(over_function(threads, limits));
        }
        if let Some(required) = bounds.required_block
            && self.block != required
            && self.block != PLACEHOLDER_BLOCK
        {
            findings.push(self.not_required(required));
        }
        if (self.cluster.is_some() || bounds.cluster.is_some()) && !bounds.grid_counts_clusters {
            findings.extend(self.wrong_cluster(bounds.cluster));
        }
        if self.dynamic_shared > limits.dynamic_shared {
            findings.push(self.over_shared(limits));
        }
        findings
    }

    /// Why the driver has rejected the launch: the faults that [`judge`](Self::judge) finds, or else
    /// one for which only some drivers reject it.
    #[cfg(feature = "cudarc")]
    pub fn explain(&self, limits: &Limits) -> Vec<Finding> {
        let mut findings = self.judge(limits);
        if let Some(required) = limits.bounds.required_block
            && self.block != required
            && findings.is_empty()
        {
            findings.push(self.not_required(required));
        }
        findings
    }

    #[cold]
    fn empty(&self) -> Finding {
        let (name, dimensions) =
            if self.grid.contains(&0) { ("grid", self.grid) } else { ("block", self.block) };
        let help = "make every dimension at least 1, and skip the launch when there is no work";
        Finding::new(Rule::EmptyLaunch, format!("the {name} {} is empty", show(dimensions)), help)
    }

    #[cold]
    fn over_device(&self, limits: &Limits) -> Finding {
        let mut over = Vec::new();
        for (name, asked, most) in
            [("grid", self.grid, limits.grid), ("block", self.block, limits.block)]
        {
            for ((axis, asked), most) in ['x', 'y', 'z'].iter().zip(asked).zip(most) {
                if asked > most {
                    over.push(format!(
                        "{name}.{axis} is {asked}, over the device's limit of {most}"
                    ));
                }
            }
        }
        if over.is_empty() {
            let (threads, most) = (volume(self.block), limits.device_threads);
            over.push(format!(
                "the block has {threads} threads, over the device's limit of {most}"
            ));
        }
        Finding::new(
            Rule::DimensionLimit,
            over.join("; "),
            "use more blocks along grid.x instead, or let each thread loop over several elements",
        )
    }

    #[cold]
    fn not_required(&self, required: [u32; 3]) -> Finding {
        let (block, required) = (show(self.block), show(required));
        Finding::new(
            Rule::BlockNotRequired,
            format!("the block is {block}, and the kernel requires {required} (its `.reqntid`)"),
            format!("set `block_dim` to {required}; for Triton that is 32 times `num_warps`"),
        )
    }

    fn wrong_cluster(&self, required: Option<[u32; 3]>) -> Option<Finding> {
        let cluster = self.cluster.or(required)?;
        if cluster.contains(&0) {
            let message = format!("the cluster {} is empty", show(self.cluster?));
            let help = "make every dimension at least 1";
            return Some(Finding::new(Rule::ClusterSize, message, help));
        }
        if let Some(required) = required.filter(|&required| required != cluster) {
            let (cluster, required) = (show(cluster), show(required));
            return Some(Finding::new(
                Rule::ClusterSize,
                format!("the cluster is {cluster}, and the kernel requires {required}"),
                "leave the cluster out of the launch's options, or `__cluster_dims__` out of the kernel",
            ));
        }
        let round_up =
            |axis: usize| self.grid[axis].div_ceil(cluster[axis]).saturating_mul(cluster[axis]);
        let rounded = [0, 1, 2].map(round_up);
        if rounded == self.grid {
            return None;
        }
        let [grid, cluster, rounded] = [self.grid, cluster, rounded].map(show);
        let message = format!("the grid {grid} is not a multiple of the cluster {cluster}");
        Some(Finding::new(Rule::ClusterSize, message, format!("round the grid up to {rounded}")))
    }

    #[cold]
    fn over_shared(&self, limits: &Limits) -> Finding {
        let (asked, static_bytes, most) =
            (self.dynamic_shared, limits.static_shared, limits.dynamic_shared);
        let message = format!(
            "the launch asks for {asked} bytes of dynamic shared memory, and the kernel may have \
             {most} beside its {static_bytes} static bytes"
        );
        let possible = limits.device_shared.saturating_sub(static_bytes);
        let help = if asked <= possible {
            format!(
                "raise the limit first: `kernel.function().set_attribute(\
                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, {asked})`"
            )
        } else {
            format!(
                "use at most {possible} bytes, which is as far as this device can raise the limit"
            )
        };
        Finding::new(Rule::SharedMemory, message, help)
    }

    /// The finding for a cooperative launch that the driver has found too large. `most` is how many
    /// blocks can run at once without clusters, or 0 if that is unknown.
    #[cfg(feature = "cudarc")]
    pub fn not_resident(&self, most: u64) -> Finding {
        let blocks = volume(self.grid);
        if most == 0 || blocks <= most.into() {
            return Finding::new(
                Rule::CooperativeGrid,
                format!(
                    "the cooperative grid has {blocks} blocks, and not all can be resident at once"
                ),
                "launch fewer blocks, and loop in the kernel; clusters leave part of the device unused",
            );
        }
        Finding::new(
            Rule::CooperativeGrid,
            format!("the cooperative grid has {blocks} blocks, and {most} can be resident at once"),
            format!("launch at most {most} blocks, and loop in the kernel"),
        )
    }
}

/// The finding for a cluster that the driver has rejected, though [`Geometry::judge`] has not.
#[cfg(feature = "cudarc")]
pub(crate) fn rejected_cluster(cluster: Option<[u32; 3]>) -> Finding {
    match cluster.map(show) {
        None => Finding::new(
            Rule::ClusterSize,
            "the kernel runs only in clusters, and the launch gives none that the driver takes",
            "give one with `LaunchOptions::cluster`, or with `__cluster_dims__` in the kernel",
        ),
        Some(cluster) => Finding::new(
            Rule::ClusterSize,
            format!("the cluster {cluster} has more blocks than the device or the kernel allows"),
            "use at most 8 blocks in a cluster, and no more than the third argument of \
             `__launch_bounds__`; some devices take 16 after \
             `set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)`",
        ),
    }
}

/// The function takes fewer threads than the device: for its bound, for one that a binary does not
/// show, or for its registers.
#[cold]
fn over_function(threads: u128, limits: &Limits) -> Option<Finding> {
    let over_bounds = |limit: String, most: u128| {
        let help = format!("launch at most {most} threads per block, or raise `__launch_bounds__`");
        let message = format!("the block has {threads} threads, over the kernel's {limit}");
        Some(Finding::new(Rule::BlockOverBounds, message, help))
    };
    if let Some(bound) = limits.bounds.max_block.map(volume)
        && threads > bound
    {
        return over_bounds(format!("launch bound of {bound} (its `.maxntid`)"), bound);
    }
    let has_other_finding =
        threads > limits.device_threads.into() || limits.bounds.required_block.is_some();
    if has_other_finding {
        return None;
    }
    let (most, registers) = (limits.function_threads, limits.registers_per_thread);
    // Registers come in units of 8 for each thread, and warps in fours.
    let needed = threads.next_multiple_of(128) * u128::from(registers.next_multiple_of(8));
    if needed <= limits.registers_per_block.into() {
        return over_bounds(format!("limit of {most}"), most.into());
    }
    Some(Finding::new(
        Rule::TooManyRegisters,
        format!(
            "the block has {threads} threads of {registers} registers each, and the {} \
             registers of a block are enough for {most} threads",
            limits.registers_per_block
        ),
        format!(
            "launch at most {most} threads per block, or compile with `__launch_bounds__({threads})`"
        ),
    ))
}

#[inline]
fn volume([x, y, z]: [u32; 3]) -> u128 {
    u128::from(u64::from(x) * u64::from(y)) * u128::from(z)
}

fn show([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

#[cfg(all(test, feature = "cudarc"))]
mod tests {
    use super::*;

    #[test]
    fn a_geometry_plainly_fits_only_where_judge_finds_no_fault() {
        let sizes = [0, 1, 2, 32, 64, 65, 256, 257, 1024, 1025, 65_535, 65_536, u32::MAX];
        let shapes: Vec<_> =
            sizes.iter().flat_map(|&n| [[n, 1, 1], [1, n, 1], [1, 1, n], [n, n, 1]]).collect();
        let free = LaunchBounds::default();
        let bounded = LaunchBounds { max_block: Some([256, 1, 1]), ..free };
        let fixed = LaunchBounds { required_block: Some([32, 1, 1]), ..free };
        let clustered = LaunchBounds { cluster: Some([2, 1, 1]), ..free };
        for bounds in [free, bounded, fixed, clustered] {
            let limits = Limits::of_any_device(bounds);
            for &grid in &shapes {
                for &block in &shapes {
                    let geometry = Geometry { grid, block, ..Geometry::default() };
                    // The driver has a say in these two.
                    let is_unusual = bounds.cluster.is_some()
                        || (bounds.required_block.is_some() && block == PLACEHOLDER_BLOCK);
                    let fits = !is_unusual && geometry.judge(&limits).is_empty();
                    assert_eq!(geometry.plainly_fits(&limits), fits, "{geometry:?} {bounds:?}");
                }
            }
        }
    }
}
