//! Two devices of one model, which is an H100 unless a test chooses another.

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::CUresult::*;

use super::{Out, answer, exports};
use crate::machine::Machine;
use crate::{Error, Result};

const DEVICES: i32 = 2;

/// `CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH`, which cudarc has only from CUDA 11.8 on.
pub const CLUSTER_LAUNCH: u32 = 120;

/// What differs between compute capabilities.
#[derive(Clone, Copy)]
pub struct Model {
    /// 86 for compute capability 8.6.
    pub sm: u32,
    // The rest is what one multiprocessor holds.
    shared_kib: u32,
    threads: u32,
    blocks: u32,
}

const H100: Model = Model::new(90, 228, 2048, 32);
const MODELS: &[Model] = &[
    Model::new(75, 64, 1024, 16),
    Model::new(80, 164, 2048, 32),
    Model::new(86, 100, 1536, 16),
    Model::new(87, 164, 1536, 16),
    Model::new(89, 100, 1536, 24),
    H100,
    Model::new(100, 228, 2048, 32),
    Model::new(103, 228, 2048, 32),
    Model::new(110, 228, 1536, 24),
    Model::new(120, 100, 1536, 24),
    Model::new(121, 100, 1536, 24),
];

impl Model {
    const fn new(sm: u32, shared_kib: u32, threads: u32, blocks: u32) -> Self {
        Self { sm, shared_kib, threads, blocks }
    }

    pub fn find((major, minor): (i32, i32)) -> Result<Self, Error> {
        let wanted = format!("{major}.{minor}");
        MODELS.iter().copied().find(|model| model.capability() == wanted).ok_or_else(|| {
            let known: Vec<_> = MODELS.iter().map(Self::capability).collect();
            Error::new(format!(
                "the simulator knows no device of compute capability {wanted}; choose one of {}",
                known.join(", ")
            ))
        })
    }

    pub fn capability(&self) -> String {
        format!("{}.{}", self.sm / 10, self.sm % 10)
    }

    fn attribute(&self, number: u32) -> u32 {
        if number == CLUSTER_LAUNCH {
            return (self.sm >= 90).into();
        }
        let reserved = if self.sm >= 80 { 1 << 10 } else { 0 };
        let values = [
            (CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, self.sm / 10),
            (CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, self.sm % 10),
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, self.blocks),
            (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, self.threads),
            (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, self.shared_kib << 10),
            (CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, reserved),
            (
                CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                (self.shared_kib << 10) - reserved,
            ),
        ];
        let found = values.iter().chain(OF_ALL_MODELS).find(|(known, _)| *known as u32 == number);
        found.map_or(0, |&(_, value)| value)
    }
}

/// The sizes and speeds are an H100's. An attribute that is not listed is 0.
const OF_ALL_MODELS: &[(CUdevice_attribute, u32)] = &[
    (CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1),
    (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, i32::MAX.cast_unsigned()),
    (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65_535),
    (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65_535),
    (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024),
    (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024),
    (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64),
    (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024),
    (CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65_536),
    (CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65_536),
    (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10),
    (CU_DEVICE_ATTRIBUTE_MAX_PITCH, i32::MAX.cast_unsigned()),
    (CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132),
    (CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32),
    (CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 64 << 10),
    (CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20),
    (CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1_980_000),
    (CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2_619_000),
    (CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120),
    (CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2),
    (CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 3),
    (CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 512),
    (CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, 32),
    (CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1),
    (CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED, 1),
    (CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1),
    (CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1),
    (CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED, 1),
    (CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, 1),
    (CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED, 1),
    (CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1),
    (CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1),
    (CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 1),
    (CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1),
];

/// The index of `device`, if there is such a device.
pub fn index(device: i32) -> Result<usize> {
    if !(0..DEVICES).contains(&device) {
        return Err(CUDA_ERROR_INVALID_DEVICE);
    }
    Ok(device as usize)
}

impl Machine {
    pub fn model(&self) -> Model {
        self.settings.model.unwrap_or(H100)
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> u32 {
        self.numbered_attribute(attribute as u32)
    }

    pub fn numbered_attribute(&self, number: u32) -> u32 {
        let chosen = self.settings.attributes.get(&number);
        chosen.map_or_else(|| self.model().attribute(number), |value| value.cast_unsigned())
    }
}

exports!(
    fn cuDeviceGetCount(&mut self, count: Out<i32>) -> Result {
        answer(count, DEVICES)
    }

    fn cuDeviceGet(&mut self, device: Out<i32>, ordinal: i32) -> Result {
        index(ordinal)?;
        answer(device, ordinal)
    }

    fn cuDeviceGetAttribute(&mut self, value: Out<u32>, attribute: u32, device: i32) -> Result {
        index(device)?;
        answer(value, self.numbered_attribute(attribute))
    }

    unsafe fn cuDeviceGetName(&mut self, name: *mut u8, room: i32, device: i32) -> Result {
        index(device)?;
        let room = usize::try_from(room).ok().filter(|&room| room > 0);
        // SAFETY: the caller gives `room` writable bytes.
        unsafe { write_text("device-repr simulator", name, room.ok_or(CUDA_ERROR_INVALID_VALUE)?) };
        Ok(())
    }

    fn cuDeviceGetUuid_v2(&mut self, uuid: Out<[u8; 16]>, device: i32) -> Result {
        uuid.write(*b"simulated GPU 0\0")[14] += index(device)? as u8;
        Ok(())
    }

    fn cuDeviceGetUuid(&mut self, uuid: Out<[u8; 16]>, device: i32) -> Result {
        self.cuDeviceGetUuid_v2(uuid, device)
    }

    fn cuDeviceTotalMem_v2(&mut self, bytes: Out<usize>, device: i32) -> Result {
        index(device)?;
        answer(bytes, self.settings.memory_limit)
    }

    fn cuDeviceCanAccessPeer(&mut self, can: Out<i32>, device: i32, peer: i32) -> Result {
        index(device).and(index(peer))?;
        answer(can, 0)
    }
);

/// Writes as much of `text` as fits, and a NUL. Returns how many bytes come before that.
///
/// # Safety
///
/// `to` has `room` writable bytes, and that is at least one.
pub(super) unsafe fn write_text(text: &str, to: *mut u8, room: usize) -> usize {
    let len = text.len().min(room - 1);
    // SAFETY: `len` is less than `room`.
    unsafe {
        to.copy_from(text.as_ptr(), len);
        to.add(len).write(0);
    }
    len
}
