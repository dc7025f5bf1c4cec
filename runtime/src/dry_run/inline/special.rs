//! The special registers that follow from a launch. The rest, such as `%warpid`, are unknown.

use device_repr_ptx::integer::{Builder, IntegerType, Operation};
use device_repr_ptx::program::Register;

use super::Inliner;
use crate::dry_run::program::fixed;

const U32: IntegerType = IntegerType::U32;

impl Inliner<'_, '_> {
    pub(super) fn special_vector(&mut self, name: &str, axis: &str) -> Option<Register> {
        let axis = ["x", "y", "z"].iter().position(|&letter| letter == axis)?;
        let [block, grid, cluster] =
            [fixed::BLOCK_INDEX, fixed::GRID_SIZE, fixed::CLUSTER_SIZE].map(|three| three[axis]);
        Some(match name {
            "%tid" => fixed::THREAD_INDEX[axis],
            "%ntid" => fixed::BLOCK_SIZE[axis],
            "%ctaid" => block,
            "%nctaid" => grid,
            "%cluster_nctaid" => cluster,
            "%cluster_ctaid" => self.computed(Operation::Remainder, U32, &[block, cluster]),
            "%clusterid" => self.computed(Operation::Divide, U32, &[block, cluster]),
            "%nclusterid" => self.computed(Operation::Divide, U32, &[grid, cluster]),
            _ => return None,
        })
    }

    pub(super) fn special_scalar(&mut self, name: &str) -> Option<Register> {
        match name {
            "%laneid" => Some(fixed::LANE),
            "%dynamic_smem_size" => Some(fixed::DYNAMIC_SHARED),
            "%cluster_nctarank" => {
                let [x, y, z] = fixed::CLUSTER_SIZE;
                let area = self.computed(Operation::Multiply, U32, &[x, y]);
                Some(self.computed(Operation::Multiply, U32, &[area, z]))
            }
            "%cluster_ctarank" => {
                let mut rank = fixed::ZERO;
                for axis in ["z", "y", "x"] {
                    let size = self.special_vector("%cluster_nctaid", axis)?;
                    let index = self.special_vector("%cluster_ctaid", axis)?;
                    let scaled = self.computed(Operation::Multiply, U32, &[rank, size]);
                    rank = self.computed(Operation::Add, U32, &[scaled, index]);
                }
                Some(rank)
            }
            _ => None,
        }
    }
}
