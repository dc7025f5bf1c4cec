//! The special registers whose values a launch decides.

use std::fmt::Write;

use crate::case::Case;
use crate::sketch::{self, sketch};

const VECTORS: [&str; 8] = [
    "tid",
    "ntid",
    "ctaid",
    "nctaid",
    "clusterid",
    "nclusterid",
    "cluster_ctaid",
    "cluster_nctaid",
];
const SCALARS: [&str; 9] = [
    "laneid",
    "lanemask_eq",
    "lanemask_le",
    "lanemask_lt",
    "lanemask_ge",
    "lanemask_gt",
    "cluster_ctarank",
    "cluster_nctarank",
    "dynamic_smem_size",
];
const LAUNCHES: [&str; 7] = [
    "block 1",
    "grid 3, block 33, shared 20",
    "grid 2x3x2, block 5x3x4, shared 1024",
    "block 4x4x64, shared 100000",
    "grid 4, block 32, cluster 2",
    "grid 4x2x4, block 3x2, cluster 2x2x2",
    "grid 2x6, block 7, cluster 1x3x1",
];

pub fn cases() -> Vec<Case> {
    let components =
        VECTORS.iter().flat_map(|name| ["x", "y", "z"].map(|axis| format!("{name}.{axis}")));
    let mut body =
        "mov.pred %p0, %is_explicit_cluster; mov.u32 %r0, WARP_SZ; keep %p0, %r0;\n".to_owned();
    for name in components.chain(SCALARS.map(String::from)) {
        writeln!(body, "mov.u32 %r0, %{name}; keep %r0;").unwrap();
    }
    let mut cases = Vec::from(LAUNCHES.map(|launch| sketch(launch, launch, &body)));
    cases.extend(sketch::cases(include_str!("tables/special_registers.txt")));
    cases
}
