//! Why the driver rejected a grid and a block. It says "invalid argument" for nearly all of them.

use super::report::Finding;
use super::rule::Rule;
use crate::image::LaunchBounds;

pub(crate) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
}

/// What the device and the function allow, as the driver gives it at the time of the launch.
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
    /// For a cooperative launch: how many such blocks can run at once.
    pub resident_blocks: Option<u64>,
    pub bounds: LaunchBounds,
}

type Fault = Option<(Rule, String, String)>;

pub(crate) fn explain(launch: &Geometry, limits: &Limits) -> Vec<Finding> {
    let checks =
        [empty, dimensions, block_size, required_block, cluster, shared_memory, cooperative];
    let faults = checks.iter().filter_map(|check| check(launch, limits));
    faults.map(|(rule, message, help)| Finding::new(rule, message).with_help(help)).collect()
}

fn volume(dimensions: [u32; 3]) -> u128 {
    dimensions.map(u128::from).iter().product()
}

fn show([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

fn empty(launch: &Geometry, _: &Limits) -> Fault {
    let both = [("grid", launch.grid), ("block", launch.block)];
    let (name, dimensions) = both.into_iter().find(|(_, dimensions)| dimensions.contains(&0))?;
    let help = "every dimension is at least 1; skip the launch when there is no work";
    Some((Rule::EmptyLaunch, format!("the {name} {} is empty", show(dimensions)), help.into()))
}

fn dimensions(launch: &Geometry, limits: &Limits) -> Fault {
    let mut over = Vec::new();
    for (name, asked, most) in
        [("grid", launch.grid, limits.grid), ("block", launch.block, limits.block)]
    {
        for ((axis, asked), most) in ['x', 'y', 'z'].iter().zip(asked).zip(most) {
            if asked > most {
                over.push(format!("{name}.{axis} is {asked}, over the device's limit of {most}"));
            }
        }
    }
    let (threads, most) = (volume(launch.block), limits.device_threads);
    if over.is_empty() && threads > most.into() {
        over.push(format!("the block has {threads} threads, over the device's limit of {most}"));
    }
    let help = "move the excess to grid.x, or loop in the kernel";
    (!over.is_empty()).then(|| (Rule::DimensionLimit, over.join("; "), help.into()))
}

fn block_size(launch: &Geometry, limits: &Limits) -> Fault {
    let (threads, most) = (volume(launch.block), limits.function_threads);
    let registers = limits.registers_per_thread;
    let has = format!("the block has {threads} threads");
    // Registers come in units of 8 for each thread, and warps in fours.
    let needed = threads.next_multiple_of(128) * u128::from(registers.next_multiple_of(8));
    match limits.bounds.max_block.map(volume) {
        Some(bound) if threads > bound => Some((
            Rule::BlockOverBounds,
            format!("{has}, over the kernel's `.maxntid` of {bound}"),
            format!("launch at most {bound} threads a block, or raise `__launch_bounds__`"),
        )),
        _ if threads <= most.into() || threads > limits.device_threads.into() => None,
        _ if limits.bounds.required_block.is_some() => None,
        _ if needed > limits.registers_per_block.into() => Some((
            Rule::TooManyRegisters,
            format!(
                "{has} of {registers} registers each, and a block's {} registers allow {most}",
                limits.registers_per_block
            ),
            format!(
                "launch at most {most} threads a block, or compile with `__launch_bounds__({threads})`"
            ),
        )),
        // A binary does not show its bounds.
        _ => Some((
            Rule::BlockOverBounds,
            format!("{has}, over the kernel's limit of {most}"),
            format!("launch at most {most} threads a block"),
        )),
    }
}

fn required_block(launch: &Geometry, limits: &Limits) -> Fault {
    let required = show(limits.bounds.required_block.filter(|&block| block != launch.block)?);
    Some((
        Rule::BlockNotRequired,
        format!("the block is {}, and the kernel's `.reqntid` is {required}", show(launch.block)),
        format!("set `block_dim` to {required}; for Triton that is 32 times `num_warps`"),
    ))
}

fn cluster(launch: &Geometry, limits: &Limits) -> Fault {
    let cluster = limits.bounds.cluster.filter(|cluster| !cluster.contains(&0))?;
    let up = |axis: usize| launch.grid[axis].div_ceil(cluster[axis]).saturating_mul(cluster[axis]);
    let rounded = [0, 1, 2].map(up);
    (rounded != launch.grid).then(|| {
        let message = format!(
            "the grid {} is no multiple of the cluster {}",
            show(launch.grid),
            show(cluster)
        );
        (Rule::ClusterSize, message, format!("round the grid up to {}", show(rounded)))
    })
}

fn shared_memory(launch: &Geometry, limits: &Limits) -> Fault {
    let (asked, fixed, most) = (launch.dynamic_shared, limits.static_shared, limits.dynamic_shared);
    let possible = limits.device_shared.saturating_sub(fixed);
    (asked > most).then(|| {
        let message = format!(
            "{asked} bytes of dynamic shared memory are over the function's limit of {most}, \
             which is left beside its {fixed} static bytes"
        );
        let help = match asked <= possible {
            true => format!(
                "opt in first: `kernel.function().set_attribute(\
                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, {asked})`"
            ),
            false => format!(
                "use at most {possible} bytes, which is all that opting in gives on this device"
            ),
        };
        (Rule::SharedMemory, message, help)
    })
}

fn cooperative(launch: &Geometry, limits: &Limits) -> Fault {
    let blocks = volume(launch.grid);
    let most = limits.resident_blocks.filter(|&most| most > 0 && blocks > most.into())?;
    Some((
        Rule::CooperativeGrid,
        format!("the cooperative grid has {blocks} blocks, and {most} can be resident at once"),
        format!("launch at most {most} blocks, and loop in the kernel"),
    ))
}
