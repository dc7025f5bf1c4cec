//! What the kernels of `kernels/device.cu` do, for the simulator. The tests that run on both drivers
//! hold the two versions together.

use device_repr_simulator::{Execution, HostKernel, Trap};
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

use super::{conversions, shapes};

pub fn find(name: &str) -> HostKernel {
    if name.starts_with("_Z7between") {
        return HostKernel::new(between);
    }
    if conversions::is_conversion(name) {
        return HostKernel::new(conversions::convert);
    }
    match name {
        "accumulate" => HostKernel::new(accumulate),
        "add" | "saxpy" => HostKernel::new(add),
        "affine" => HostKernel::new(affine),
        "cluster_shape" => HostKernel::new(cluster_shape),
        "dependent_copy" => HostKernel::new(dependent_copy),
        "fields" => HostKernel::new(fields),
        "hungry" => HostKernel { registers: 108, ..HostKernel::new(hungry) },
        "look_at" => HostKernel::new(look_at),
        "move_points" => HostKernel::new(move_points),
        "narrow" | "slow_fill" | "store_index" | "width" => HostKernel::new(store_first_word),
        "quad" | "quad_struct" => HostKernel::new(quad),
        "repeat" => HostKernel::new(repeat),
        "scalars" => HostKernel::new(scalars),
        "scale_add" => HostKernel::new(triton_scale_add),
        "scene" => HostKernel::new(scene),
        "shares" => HostKernel::new(shares),
        "shift" => HostKernel::new(shift),
        "shift_struct" => HostKernel::new(shift_struct),
        "slow_fill_struct" => HostKernel::new(slow_fill_struct),
        "takes_32" => HostKernel::new(takes_32),
        "tensor_map" => HostKernel::new(tensor_map),
        _ => shapes::find(name),
    }
}

/// How many of `len` elements the grid reaches, with one thread for each.
pub(super) fn covered(kernel: &Execution, len: u32) -> usize {
    let launch = kernel.launch();
    len.min(launch.grid[0].saturating_mul(launch.block[0])) as usize
}

/// `y += a * x`, where a null `x` is all ones.
fn scale_add(kernel: &mut Execution, y: u64, x: u64, a: f32, len: usize) -> Result<(), Trap> {
    let terms = if x == 0 { vec![1.0; len] } else { kernel.load::<f32>(x, len)? };
    let mut sums = kernel.load::<f32>(y, len)?;
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = a.mul_add(term, *sum);
    }
    kernel.store(y, &sums)
}

fn add(kernel: &mut Execution) -> Result<(), Trap> {
    let (y, x, a) = (kernel.parameter(0), kernel.parameter(1), kernel.parameter(2));
    scale_add(kernel, y, x, a, covered(kernel, kernel.parameter(3)))
}

/// From `kernels/binary.cu`.
fn affine(kernel: &mut Execution) -> Result<(), Trap> {
    let (y, [scale, shift]) = (kernel.parameter(0), kernel.parameter::<[f32; 2]>(1));
    let mut values = kernel.load::<f32>(y, covered(kernel, kernel.parameter(2)))?;
    values.iter_mut().for_each(|value| *value = value.mul_add(scale, shift));
    kernel.store(y, &values)
}

/// From `kernels/field_types.cu`.
fn look_at(kernel: &mut Execution) -> Result<(), Trap> {
    let lanes = [0, 68, 84].map(|offset| kernel.field::<f32>(0, offset));
    let (flags, shift) = (kernel.field::<u32>(0, 88), kernel.field::<f32>(2, 0));
    let x = lanes.iter().sum::<f32>() + shift + flags as f32;
    let address = kernel.parameter(1);
    let mut points = kernel.load::<[f32; 3]>(address, covered(kernel, u32::MAX))?;
    points.iter_mut().for_each(|point| point[0] = x);
    kernel.store(address, &points)
}

/// From `kernels/field_types.cu`.
fn move_points(kernel: &mut Execution) -> Result<(), Trap> {
    let (address, shift) = (kernel.field(0, 0), kernel.field::<f32>(0, 8));
    let mut points = kernel.load::<[f32; 3]>(address, covered(kernel, u32::MAX))?;
    points.iter_mut().for_each(|point| point[0] += shift);
    kernel.store(address, &points)
}

fn triton_scale_add(kernel: &mut Execution) -> Result<(), Trap> {
    let (x, y, a) = (kernel.parameter(0), kernel.parameter(1), kernel.parameter(2));
    scale_add(kernel, y, x, a, covered(kernel, kernel.parameter(3)))
}

/// `y = x + a`.
fn shift_elements(kernel: &mut Execution, y: u64, x: u64, a: f32, len: u32) -> Result<(), Trap> {
    let mut values = kernel.load::<f32>(x, covered(kernel, len))?;
    values.iter_mut().for_each(|value| *value += a);
    kernel.store(y, &values)
}

fn shift(kernel: &mut Execution) -> Result<(), Trap> {
    let (y, x, a) = (kernel.parameter(0), kernel.parameter(1), kernel.parameter(2));
    shift_elements(kernel, y, x, a, kernel.parameter(3))
}

fn shift_struct(kernel: &mut Execution) -> Result<(), Trap> {
    let (y, x, a) = (kernel.field(0, 0), kernel.field(0, 8), kernel.field(0, 16));
    shift_elements(kernel, y, x, a, kernel.field(0, 20))
}

fn dependent_copy(kernel: &mut Execution) -> Result<(), Trap> {
    shift_elements(kernel, kernel.parameter(0), kernel.parameter(1), 0.0, 1)
}

fn slow_fill_struct(kernel: &mut Execution) -> Result<(), Trap> {
    kernel.store(kernel.field(0, 0), &[kernel.field::<f32>(0, 8)])
}

/// Writes the first four bytes of the second parameter through the first.
fn store_first_word(kernel: &mut Execution) -> Result<(), Trap> {
    kernel.store(kernel.parameter(0), &[kernel.parameter::<u32>(1)])
}

fn scalars(kernel: &mut Execution) -> Result<(), Trap> {
    let all: [f64; 18] = [
        kernel.parameter::<u8>(1).into(),
        kernel.parameter::<i8>(2).into(),
        kernel.parameter::<u8>(3).into(),
        kernel.parameter::<i16>(4).into(),
        kernel.parameter::<u16>(5).into(),
        kernel.parameter::<i32>(6).into(),
        kernel.parameter::<u32>(7).into(),
        kernel.parameter::<i64>(8) as f64,
        kernel.parameter::<u64>(9) as f64,
        kernel.parameter::<f32>(10).into(),
        kernel.parameter(11),
        kernel.parameter::<f16>(12).into(),
        kernel.parameter::<bf16>(13).into(),
        F8E4M3::from_bits(kernel.parameter(14)).to_f64(),
        F8E5M2::from_bits(kernel.parameter(15)).to_f64(),
        (kernel.parameter::<i128>(16) >> 64) as f64,
        kernel.parameter::<[f32; 3]>(17)[2].into(),
        kernel.parameter::<[f64; 2]>(18)[1],
    ];
    kernel.store(kernel.parameter(0), &all)
}

/// The offsets are those that nvcc gives `Everything`.
fn fields(kernel: &mut Execution) -> Result<(), Trap> {
    let is_present = kernel.field::<u8>(2, 80) != 0;
    let all: [f64; 11] = [
        kernel.field::<u8>(2, 0).into(),
        kernel.field::<u8>(2, 1).into(),
        kernel.field::<f16>(2, 2).into(),
        kernel.field::<[[i16; 3]; 2]>(2, 4)[1][2].into(),
        kernel.field::<u32>(2, 17).into(),
        kernel.field::<f32>(2, 24).into(),
        kernel.load::<f32>(kernel.field(2, 32), 2)?[1].into(),
        kernel.load_one::<i32>(kernel.field(2, 40))?.into(),
        kernel.field::<[f32; 4]>(2, 48)[3].into(),
        (kernel.field::<u128>(2, 64) >> 64) as f64,
        if is_present { kernel.field::<i32>(2, 84).into() } else { -1.0 },
    ];
    kernel.store(kernel.parameter(0), &all)
}

/// The offsets are those that nvcc gives `Scene`.
fn scene(kernel: &mut Execution) -> Result<(), Trap> {
    let fog = kernel.field::<u64>(0, 48);
    let all: [f64; 8] = [
        kernel.field::<i16>(0, 0).into(),
        kernel.field::<u8>(0, 8).into(),
        kernel.load_one::<f32>(kernel.field(0, 16))?.into(),
        kernel.field::<f32>(0, 24).into(),
        kernel.load_one::<f32>(kernel.field(0, 32))?.into(),
        kernel.load_one::<f32>(kernel.field(0, 40))?.into(),
        if fog == 0 { -1.0 } else { kernel.load_one::<f32>(fog)?.into() },
        kernel.field::<i32>(0, 60).into(),
    ];
    kernel.store(kernel.field(0, 64), &all)
}

fn repeat(kernel: &mut Execution) -> Result<(), Trap> {
    let pattern = kernel.load::<f32>(kernel.field(1, 0), kernel.field::<u32>(1, 8) as usize)?;
    let values: Vec<_> = pattern.into_iter().cycle().take(kernel.field(0, 8)).collect();
    kernel.store(kernel.field(0, 0), &values)
}

fn cluster_shape(kernel: &mut Execution) -> Result<(), Trap> {
    kernel.store(kernel.parameter(0), &kernel.launch().cluster.unwrap_or([1; 3]))
}

fn between(kernel: &mut Execution) -> Result<(), Trap> {
    let mut all = vec![kernel.parameter::<i32>(1)];
    all.extend(kernel.launch().parameters[2].iter().map(|&byte| i32::from(byte)));
    all.push(kernel.parameter(3));
    kernel.store(kernel.parameter(0), &all)
}

fn tensor_map(kernel: &mut Execution) -> Result<(), Trap> {
    kernel.store(kernel.parameter(0), &[kernel.parameter::<[u64; 16]>(1)[15]])
}

fn accumulate(kernel: &mut Execution) -> Result<(), Trap> {
    let (settings, total) = (kernel.variable("settings"), kernel.variable("total"));
    let is_exact = kernel.load_one::<u8>(settings + 4)? == 1;
    let gain = if is_exact { kernel.load_one::<f32>(settings)? } else { 1.0 };
    let sum = kernel.load_one::<f32>(total)? + kernel.parameter::<f32>(0) * gain;
    kernel.store(total, &[sum])
}

fn quad(kernel: &mut Execution) -> Result<(), Trap> {
    kernel.store(kernel.parameter(0), &[1.0_f32, 2.0, 3.0, 4.0])
}

fn shares(kernel: &mut Execution) -> Result<(), Trap> {
    let last_thread = kernel.launch().block[0] - 1;
    kernel.store(kernel.parameter(0), &[last_thread as f32])
}

fn hungry(kernel: &mut Execution) -> Result<(), Trap> {
    let mut held = kernel.load::<f32>(kernel.parameter(0), 100)?;
    held.reverse();
    kernel.store(kernel.parameter(0), &held)
}

fn takes_32(kernel: &mut Execution) -> Result<(), Trap> {
    let sum = kernel.parameter::<f32>(30) + kernel.parameter::<u32>(31) as f32;
    kernel.store(kernel.parameter(28), &[sum])
}
