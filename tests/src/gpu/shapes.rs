//! What the kernels of `kernels/bindings/shapes.cu` do, for the simulator. The offsets are nvcc's.

use device_repr_simulator::{Execution, HostKernel, Trap};
use half::{bf16, f16};

use super::kernels::covered;

pub fn find(name: &str) -> HostKernel {
    match name {
        "copyBytes" => HostKernel::new(copy_bytes),
        "fall" => HostKernel::new(fall),
        "mix" => HostKernel::new(mix),
        "offset_f16" => HostKernel::new(offset::<f16>),
        "offset_i32" => HostKernel::new(offset::<i32>),
        "read_fields" => HostKernel::new(read_fields),
        "tune" => HostKernel::new(tune),
        "_Z4fillPf" => HostKernel::new(|kernel| kernel.store(kernel.parameter(0), &[3.0_f32])),
        "_Z4fillPi" => HostKernel::new(|kernel| kernel.store(kernel.parameter(0), &[2])),
        "_Z4loadPi" => HostKernel::new(|kernel| kernel.store(kernel.parameter(0), &[1])),
        "_Z5clampIdEvPT_5RangeIS0_E" => HostKernel::new(clamp::<f64>),
        "_Z5clampIiEvPT_5RangeIS0_E" => HostKernel::new(clamp::<i32>),
        "_Z7amplifyIdEv7ScalingIT_E" => HostKernel::new(amplify::<f64>),
        "_Z7amplifyIiEv7ScalingIT_E" => HostKernel::new(amplify::<i32>),
        _ => HostKernel::IDLE,
    }
}

fn copy_bytes(kernel: &mut Execution) -> Result<(), Trap> {
    let len = covered(kernel, kernel.parameter::<u64>(2) as u32);
    let bytes = kernel.load::<u8>(kernel.parameter(1), len)?;
    kernel.store(kernel.parameter(0), &bytes)
}

fn read_fields(kernel: &mut Execution) -> Result<(), Trap> {
    let bits = kernel.field::<u16>(1, 2);
    let all: [f64; 21] = [
        kernel.field::<i16>(1, 0).into(),
        (bits & 7).into(),
        ((bits as i16) << 6 >> 9).into(),
        (bits >> 10 & 1).into(),
        (bits >> 11 & 3).into(),
        (kernel.field::<u64>(1, 8) % (1 << 40)) as f64,
        kernel.field::<i32>(1, 17).into(),
        kernel.field::<f32>(1, 34).into(),
        kernel.field::<f32>(1, 64).into(),
        kernel.field::<f32>(1, 80).into(),
        kernel.field::<i16>(1, 86).into(),
        kernel.field::<f16>(1, 90).into(),
        kernel.field::<bf16>(1, 94).into(),
        kernel.field::<i32>(1, 96).into(),
        kernel.field(1, 104),
        kernel.field::<u8>(1, 112).into(),
        kernel.field::<u32>(1, 116).into(),
        kernel.field::<u8>(1, 120).into(),
        kernel.field::<i32>(1, 124).into(),
        kernel.field::<i32>(1, 128).into(),
        kernel.field::<f32>(2, 156).into(),
    ];
    kernel.store(kernel.parameter(0), &all)
}

fn mix(kernel: &mut Execution) -> Result<(), Trap> {
    let len = covered(kernel, kernel.field::<u64>(0, 8) as u32);
    let first = kernel.load::<f32>(kernel.field(0, 0), len)?;
    let second = kernel.load::<f32>(kernel.field(0, 16), len)?;
    let gain = kernel.field::<f32>(0, 40);
    let mixed: Vec<_> = first.iter().zip(second).map(|(a, b)| gain * (a + b)).collect();
    kernel.store(kernel.field(0, 32), &mixed)
}

fn fall(kernel: &mut Execution) -> Result<(), Trap> {
    let (physics, third_count) = (kernel.variable("physics"), kernel.variable("counts") + 8);
    let own = kernel.load_one::<f32>(physics)? * kernel.load_one::<u32>(physics + 4)? as f32;
    let extra = kernel.field::<f32>(1, 0) * kernel.field::<u32>(1, 4) as f32;
    kernel.store(kernel.parameter(0), &[own + extra])?;
    let count = kernel.load_one::<i32>(third_count)?;
    kernel.store(third_count, &[count + 1])
}

fn tune(kernel: &mut Execution) -> Result<(), Trap> {
    let weight = [0.25, 0.75][kernel.field::<u32>(1, 4) as usize];
    let (side, shift) = (kernel.field::<u32>(1, 8) as f32, kernel.field::<i8>(1, 12) << 4 >> 4);
    let tuned = kernel.field::<f32>(1, 0) * weight + side + f32::from(shift);
    kernel.store(kernel.parameter(0), &[tuned])
}

fn clamp<T: bytemuck::Pod + PartialOrd>(kernel: &mut Execution) -> Result<(), Trap> {
    let (low, high) = (kernel.field::<T>(1, 0), kernel.field::<T>(1, size_of::<T>()));
    let mut values = kernel.load::<T>(kernel.parameter(0), covered(kernel, u32::MAX))?;
    for value in &mut values {
        if *value < low {
            *value = low;
        } else if *value > high {
            *value = high;
        }
    }
    kernel.store(kernel.parameter(0), &values)
}

fn amplify<T: bytemuck::Pod + std::ops::MulAssign>(kernel: &mut Execution) -> Result<(), Trap> {
    let mut values = kernel.load::<T>(kernel.field(0, 0), covered(kernel, kernel.field(0, 8)))?;
    values.iter_mut().for_each(|value| *value *= kernel.field(0, 16));
    kernel.store(kernel.field(0, 0), &values)
}

fn offset<T: bytemuck::Pod + std::ops::AddAssign>(kernel: &mut Execution) -> Result<(), Trap> {
    let mut values = kernel.load::<T>(kernel.parameter(0), covered(kernel, u32::MAX))?;
    values.iter_mut().for_each(|value| *value += kernel.parameter(1));
    kernel.store(kernel.parameter(0), &values)
}
