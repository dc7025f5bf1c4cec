//! Names the shared library `libcuda.so`. Once it is loaded, the dynamic linker answers every
//! request for that name with it, even on a machine that has a real driver.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libcuda.so");
    }
}
