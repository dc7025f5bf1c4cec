//! Where the compilers' warnings go, and ours about a build.

pub(super) fn is_build_script() -> bool {
    // Cargo sets this for build scripts only.
    std::env::var_os("CARGO_CFG_TARGET_ARCH").is_some()
}

pub(super) fn warn(messages: &str) {
    if is_build_script() {
        for line in messages.lines() {
            println!("cargo:warning={line}");
        }
    } else if !messages.is_empty() {
        crate::warning::warn(messages);
    }
}
