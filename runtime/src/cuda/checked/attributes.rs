//! Keeps a checked copy's attributes equal to its original's.
//!
//! The user sets them through cudarc, at any time and unseen, so a launch asks for those that it
//! depends on. The driver has no call that tells the choice of cache, which changes only the speed.

use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::{CudaFunction, DriverError};

use crate::cuda::driver::introspection::{function_attribute, numbered_attribute};
use crate::cuda::launch::call::Call;

// Values of `CUfunction_attribute`. These are all that can be set.
const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVEOUT: u32 = 9;
const CLUSTER_WIDTH: u32 = 11;
/// The height, the depth, whether the size may be unportable, and the policy of scheduling.
const REST_OF_CLUSTER: [u32; 4] = [12, 13, 14, 15];

/// No attribute has this value.
const UNKNOWN: u64 = u64::MAX;

/// The value that the copy is known to have for each attribute, by its number.
pub(super) struct Attributes([AtomicU64; 16]);

impl Attributes {
    pub fn new() -> Self {
        Self([const { AtomicU64::new(UNKNOWN) }; 16])
    }

    /// The functions' context is current.
    pub fn update(
        &self,
        original: &CudaFunction,
        copy: &CudaFunction,
        call: &Call,
    ) -> Result<(), DriverError> {
        // Returns whether the value is other than zero, or has just become zero.
        let update = |number: u32| {
            // What cudarc or the driver is too old to show, the user cannot have set.
            let Some(attribute) = numbered_attribute(number) else { return Ok(false) };
            let Ok(value) = function_attribute(original, attribute) else { return Ok(false) };
            let known = &self.0[number as usize];
            let mut is_new = false;
            if known.load(Ordering::Acquire) != u64::from(value) {
                // One that the PTX fixes cannot be set, even to its own value.
                is_new = function_attribute(copy, attribute)? != value;
                if is_new {
                    copy.set_attribute(attribute, value.cast_signed())?;
                }
                known.store(value.into(), Ordering::Release);
            }
            Ok::<_, DriverError>(is_new || value != 0)
        };
        update(CARVEOUT)?;
        if call.config.shared_mem_bytes > 0 {
            update(MAX_DYNAMIC_SHARED)?;
        }
        if update(CLUSTER_WIDTH)? || call.geometry().cluster.is_some() {
            for number in REST_OF_CLUSTER {
                update(number)?;
            }
        }
        Ok(())
    }
}
