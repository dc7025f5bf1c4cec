//! Copies beside cudarc's, as CSV: `cargo bench --bench copy`. It needs a GPU and 12 GiB of memory.
//!
//! Both ends exist beforehand, and a time ends when the stream is idle. `bus` is cudarc's copy of
//! as many `f32`s to or from pinned memory.

use device_repr::{Copier, Result};
use device_repr_tests::timing::{interleaved, seconds};

fn main() -> Result<()> {
    let context = device_repr::context(0)?;
    let stream = context.default_stream();
    let copier = Copier::new(&stream).lossy();
    println!("copy,elements,ours_us,cudarc_us,bus_us,speedup");
    for len in (10..=28).step_by(2).map(|power| 1_usize << power) {
        let rounds = ((1 << 27) / len).clamp(if len > 1 << 26 { 3 } else { 7 }, 1000);
        let bytes: Vec<u8> = (0..len).map(|at| (at * 31) as u8).collect();
        let mut floats: Vec<f32> = bytes.iter().map(|&byte| byte.into()).collect();
        let mut doubles: Vec<f64> = bytes.iter().map(|&byte| byte.into()).collect();
        // SAFETY: it is filled before it is read.
        let mut pinned = unsafe { context.alloc_pinned_with_flags::<f32>(len, 0) }?;
        pinned.as_mut_slice()?.copy_from_slice(&floats);
        let (mut device, mut narrow) = (stream.clone_htod(&floats)?, bytes.clone());

        macro_rules! row {
            ($name:literal, $ours:expr, $cudarc:expr, $bus:expr) => {
                let [ours, theirs, bus] = interleaved(rounds, |form| {
                    1e6 * seconds(|| {
                        match form {
                            0 => $ours.unwrap(),
                            1 => $cudarc.unwrap(),
                            _ => $bus.unwrap(),
                        }
                        // Our downloads have waited already.
                        if form > 0 || $name.starts_with("upload") {
                            stream.synchronize().unwrap();
                        }
                    })
                });
                println!("{},{len},{ours:.2},{theirs:.2},{bus:.2},{:.2}", $name, theirs / ours);
            };
        }
        row!(
            "upload f32",
            copier.upload_into(&floats, &mut device),
            stream.memcpy_htod(&floats, &mut device),
            stream.memcpy_htod(&pinned, &mut device)
        );
        row!(
            "upload f64 as f32",
            copier.upload_into(&doubles, &mut device),
            stream.memcpy_htod(&Vec::from_iter(doubles.iter().map(|&x| x as f32)), &mut device),
            stream.memcpy_htod(&pinned, &mut device)
        );
        row!(
            "upload u8 as f32",
            copier.upload_into(&bytes, &mut device),
            stream.memcpy_htod(&Vec::from_iter(bytes.iter().map(|&x| f32::from(x))), &mut device),
            stream.memcpy_htod(&pinned, &mut device)
        );
        row!(
            "download f32",
            copier.download_into(&device, &mut floats),
            stream.memcpy_dtoh(&device, &mut floats),
            stream.memcpy_dtoh(&device, &mut pinned)
        );
        row!(
            "download f32 as f64",
            copier.download_into(&device, &mut doubles),
            stream
                .clone_dtoh(&device)
                .map(|v| doubles.iter_mut().zip(v).for_each(|(to, x)| *to = x.into())),
            stream.memcpy_dtoh(&device, &mut pinned)
        );
        row!(
            "download f32 as u8",
            copier.download_into(&device, &mut narrow),
            stream
                .clone_dtoh(&device)
                .map(|v| narrow.iter_mut().zip(v).for_each(|(to, x)| *to = x as u8)),
            stream.memcpy_dtoh(&device, &mut pinned)
        );
        row!(
            "download f32 as new f64",
            copier.download::<f64, _>(&device).map(|new| drop(std::hint::black_box(new))),
            stream.clone_dtoh(&device).map(|v| drop(std::hint::black_box(Vec::from_iter(
                v.iter().map(|&x| f64::from(x))
            )))),
            stream.memcpy_dtoh(&device, &mut pinned)
        );
    }

    println!("\nconversion on the device,GB/s,plain copy GB/s,ratio");
    macro_rules! within {
        ($($from:ty => $to:ty),*) => {$(
            let len = 1 << 28;
            let bytes = len * (size_of::<$from>() + size_of::<$to>());
            let noise = |len: usize| (0..len).map(|at| (at.wrapping_mul(2_654_435_761) >> 13) as u8);
            let (from, mut to) = (copier.upload_iter::<$from, _>(noise(len))?, stream.alloc_zeros::<$to>(len)?);
            let (plain, mut plain_to) = (copier.upload_iter::<u8, _>(noise(bytes / 2))?, stream.alloc_zeros::<u8>(bytes / 2)?);
            let [ours, theirs] = interleaved(9, |form| {
                let time = seconds(|| {
                    (0..10).for_each(|_| match form {
                        0 => copier.copy_into(&from, &mut to).unwrap(),
                        _ => stream.memcpy_dtod(&plain, &mut plain_to).unwrap(),
                    });
                    stream.synchronize().unwrap();
                });
                10.0 * bytes as f64 / time / 1e9
            });
            println!("{} to {},{ours:.0},{theirs:.0},{:.2}", stringify!($from), stringify!($to), ours / theirs);
        )*};
    }
    use half::{bf16, f16};
    within!(f64 => f32, f32 => f64, f32 => f16, f32 => bf16, u8 => f32, f32 => i8, i64 => i32, u8 => i8, u8 => f64, f16 => u8);
    Ok(())
}
