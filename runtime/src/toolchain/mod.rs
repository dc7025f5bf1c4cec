//! Typed PTX in one call: the optimised build and its `-G` twin side by side, then
//! [`annotate`](crate::annotate).

#[cfg(feature = "nvcc")]
mod nvcc;
#[cfg(feature = "cudarc")]
mod nvrtc;

#[cfg(feature = "nvcc")]
pub use nvcc::nvcc;
#[cfg(feature = "cudarc")]
pub(crate) use nvrtc::compile;
#[cfg(feature = "cudarc")]
pub use nvrtc::nvrtc;

use crate::error::Result;

/// The stack of the debug build's thread. NVRTC recurses on the calling thread, as deeply as the
/// source nests, and a new thread's 2 MiB are far less than the main thread has. Pages that are never
/// touched cost nothing.
const DEBUG_BUILD_STACK: usize = 512 << 20;

/// Runs `build(false)` and `build(true)`, the twin, at once, and joins their PTX. The optimised
/// build's error comes first, since that is the build that the user asked for.
fn typed<P: AsRef<[u8]> + Send>(build: impl Fn(bool) -> Result<P> + Sync) -> Result<String> {
    let (optimised, debug) = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(DEBUG_BUILD_STACK);
        let thread = thread.spawn_scoped(scope, || build(true));
        let optimised = build(false);
        let debug = match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            // Where no such thread can be had, the builds take turns.
            Err(_) => build(true),
        };
        (optimised, debug)
    });
    crate::image::annotate(optimised?, debug?)
}

/// Whether `option` would cost the twin its types, or would warn beside `-G`.
fn hinders_twin(option: &str) -> bool {
    let name = option.split(['=', ' ']).next().unwrap_or(option);
    [
        "-dopt",
        "--dopt",
        "-lineinfo",
        "--generate-line-info",
        "-G",
        "--device-debug",
        "-Ofc",
        "--Ofast-compile",
    ]
    .contains(&name)
}

/// `options` without those that `is_dropped` picks, and without the value after any of them that
/// takes one.
fn without<T: AsRef<std::ffi::OsStr>>(
    options: Vec<T>,
    is_dropped: impl Fn(&str) -> bool,
) -> Vec<T> {
    const TAKE_A_VALUE: [&str; 8] = [
        "-dopt",
        "--dopt",
        "-Ofc",
        "--Ofast-compile",
        "-o",
        "--output-file",
        "-MF",
        "--dependency-output",
    ];
    // What follows these is for another tool.
    let is_forwarding = |option: &str| option.starts_with("-X") && !option.contains('=');
    let (mut kept, mut options) = (Vec::new(), options.into_iter());
    while let Some(option) = options.next() {
        let text = option.as_ref().to_string_lossy().into_owned();
        if !is_dropped(&text) {
            kept.push(option);
            kept.extend(is_forwarding(&text).then(|| options.next()).flatten());
        } else if TAKE_A_VALUE.contains(&text.as_str()) {
            options.next();
        }
    }
    kept
}
