//! The one way to reinterpret a buffer's bytes.

use bytemuck::Pod;
use cudarc::driver::{CudaView, CudaViewMut, DevicePtr};

use crate::cuda::ordering::events::address_of;
use crate::error::{Error, Result};

/// Views the bytes of `view` as `B`s, as `bytemuck::try_cast_slice` does on the host. It converts
/// no values.
///
/// `&cast(floats.slice(..))?` gives a buffer of `f32` to a `const float4*`. Both types are
/// `bytemuck::Pod`, as numbers and CUDA's vectors are. So is a struct of generated bindings that
/// holds only those, and has no padding.
///
/// # Errors
///
/// If the bytes are not a whole number of `B`s, or are not aligned for them.
pub fn cast<'a, B: Pod, A: Pod>(view: CudaView<'a, A>) -> Result<CudaView<'a, B>> {
    let len = cast_len::<A, B>(&view)?;
    // SAFETY: any bytes are a valid `Pod`, and `cast_len` has checked size and alignment.
    Ok(unsafe { view.transmute(len) }.expect("the bytes are the same"))
}

/// [`cast`] for a mutable view: `&mut cast_mut(floats.slice_mut(..))?` goes to a `float4*`.
///
/// # Errors
///
/// As for [`cast`].
pub fn cast_mut<'a, B: Pod, A: Pod>(mut view: CudaViewMut<'a, A>) -> Result<CudaViewMut<'a, B>> {
    let len = cast_len::<A, B>(&view)?;
    // SAFETY: any bytes are a valid `Pod`, so `B`s can be read, and what is written is valid as `A`s.
    // `cast_len` has checked size and alignment.
    let cast = unsafe { view.transmute_mut::<B>(len) }.expect("the bytes are the same");
    // SAFETY: the new view refers to the buffer and not to `view`, whose borrow of `'a` it takes over.
    Ok(unsafe { std::mem::transmute::<CudaViewMut<'_, B>, CudaViewMut<'a, B>>(cast) })
}

fn cast_len<A, B>(view: &impl DevicePtr<A>) -> Result<usize> {
    elements::<B>(address_of(view)?, view.num_bytes())
}

/// How many `B`s there are in `bytes` bytes at `address`.
fn elements<B>(address: u64, bytes: usize) -> Result<usize> {
    let (name, size, align) = (std::any::type_name::<B>(), size_of::<B>(), align_of::<B>());
    if bytes == 0 {
        return Ok(0);
    }
    if !bytes.is_multiple_of(size) {
        let problem = format!(
            "the view has {bytes} bytes, and each `{name}` takes {size}; slice the view to a whole \
             number of them"
        );
        return Err(Error::Copy { problem });
    }
    if !address.is_multiple_of(align as u64) {
        let problem = format!(
            "the view starts at {address:#x}, and `{name}` is aligned to {align}; slice the view so \
             that it starts at a multiple of {align} bytes"
        );
        return Err(Error::Copy { problem });
    }
    Ok(bytes / size)
}

#[cfg(test)]
mod tests {
    use super::*;
    use device_repr_core::Float4;

    #[test]
    fn a_cast_needs_whole_and_aligned_elements() {
        let cases = [(256, 32, Some(2)), (260, 0, Some(0)), (256, 24, None), (260, 32, None)];
        for (address, bytes, len) in cases {
            assert_eq!(elements::<Float4>(address, bytes).ok(), len);
        }
        assert!(elements::<()>(256, 4).is_err());
    }
}
