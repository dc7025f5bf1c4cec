//! The time to read PTX, beside the driver's warm load of it where there is a GPU.
//!
//!     cargo bench --bench index -- FILE...

use device_repr::{Evidence, Signatures};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::timing::{interleaved, seconds};

fn main() {
    let paths = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let mut files: Vec<_> =
        paths.map(|path| (std::fs::read_to_string(&path).unwrap(), path)).collect();
    if files.is_empty() {
        files.push((DEVICE.to_owned(), "device.ptx".to_owned()));
    }
    let context = device_repr::context(0).ok();
    println!("file,bytes,of them types,kernels,fully typed,index_us,load_us,ratio");
    for (text, path) in files {
        let signatures = Signatures::from_ptx(&text).unwrap();
        let is_typed = |kernel: &&device_repr::Signature| {
            kernel.evidence() == Evidence::Typed
                && kernel.parameters().iter().all(|p| p.name().is_some())
        };
        let [index, load] = interleaved(21, |form| {
            // Each reads a fresh copy, so that neither finds the file warmer in the caches.
            let image = std::ffi::CString::new(text.as_str()).unwrap();
            match (form, &context) {
                (0, _) => seconds(|| Signatures::from_ptx(image.as_bytes()).unwrap()),
                (_, Some(_)) => seconds(|| {
                    // SAFETY: the context is current, and the image ends in a NUL.
                    unsafe { cudarc::driver::result::module::load_data(image.as_ptr().cast()) }
                        .unwrap()
                }),
                (_, None) => f64::NAN,
            }
        });
        println!(
            "{path},{},{},{},{},{:.0},{:.0},{:.3}",
            text.len(),
            text.rfind("// device-repr:types").map_or(0, |start| text.len() - start),
            signatures.kernels().len(),
            signatures.kernels().iter().filter(is_typed).count(),
            index * 1e6,
            load * 1e6,
            index / load
        );
    }
}
