//! Fields whose types have no layout of their own. None of it is public API.

use crate::descriptor::{Kind, Layout};
use crate::hints::Pod;
use crate::message::Message;

/// The descriptor of a type whose contents are not described.
pub const fn opaque_layout<T>() -> &'static Layout {
    const { &Layout::new::<T>(Kind::Opaque) }
}

/// The descriptor of the field `name`, whose own type is `real` and which is declared to be like
/// `declared`.
#[track_caller]
pub const fn like(name: &str, real: &Layout, declared: &'static Layout) -> &'static Layout {
    if real.size != declared.size {
        Message::new()
            .text("field `")
            .text(name)
            .text("` has ")
            .number(real.size)
            .text(" bytes, and the type that it is `like` has ")
            .number(declared.size)
            .text("; name a type with the same lanes and the same padding")
            .panic();
    }
    if real.align != declared.align {
        Message::new()
            .text("field `")
            .text(name)
            .text("` is aligned to ")
            .number(real.align)
            .text(", and the type that it is `like` to ")
            .number(declared.align)
            .text("; name one that is aligned alike: an array is aligned as its element, ")
            .text("and a vector type such as `Float4` or an `Aligned<T, N>` can be aligned to more")
            .panic();
    }
    declared
}

/// A copy of a `like` field of a `KernelArgument`, in a form that a launch takes.
#[derive(Debug)]
#[repr(transparent)]
pub struct PodBytes<T>(pub T);

crate::__implement!(#[diagnostic::do_not_recommend]
    ours [<T>] PodBytes<T>, [T: Pod,], described [], zero [], any [], opaque_layout::<T>());
