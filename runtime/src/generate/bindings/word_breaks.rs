//! Where the words of a C++ name end.
//!
//! A capital letter mostly begins a word. Two kinds do not: that of `conv2D`, which belongs to the
//! number before it, and that of the derivative `dL`.

use heck::ToSnakeCase;

/// `name`, which is ASCII, in snake case.
pub(super) fn snake_case(name: &str) -> String {
    let (mut result, mut is_derivative) = (Vec::new(), false);
    for part in name.split('_') {
        let mut words = at_capitals(part).into_iter();
        let Some(first) = words.next() else { continue };
        let mut joined = first.to_ascii_lowercase();
        for word in words {
            let is_letter = !word[1..].contains(char::is_alphabetic);
            let number = &joined[joined.trim_end_matches(char::is_numeric).len()..];
            let is_dimension = ["1", "2", "3"].contains(&number) && word.starts_with('D');
            // The `Sigma` of `dL_dSigma` is a variable, where the `Out` of `dOut` is a word.
            if first == "d" && joined == "d" && (is_letter || is_derivative) {
                is_derivative = true;
                joined += word;
            } else if (word.len() == 1 && !number.is_empty()) || (is_dimension && word == "Ds") {
                joined += word;
            } else if is_dimension && word.len() > 3 && !word.contains(char::is_lowercase) {
                // `cov2DCUDA`, but not `vec3DOT`.
                joined += &format!("D_{}", &word[1..]);
            } else {
                joined += &format!("_{word}");
            }
        }
        result.push(joined);
    }
    result.join("_").to_ascii_lowercase()
}

/// The words of `part`, which has no `_`, if every change of case begins one.
fn at_capitals(mut part: &str) -> Vec<&str> {
    let snake = part.to_snake_case();
    let words = snake.split_terminator('_').map(|lowered| {
        let word;
        (word, part) = part.split_at(lowered.len());
        word
    });
    words.collect()
}

#[cfg(test)]
mod tests {
    use super::snake_case;

    #[test]
    fn a_name_is_split_as_a_reader_would() {
        for (name, expected) in [
            ("dL_dmean2D", "dl_dmean2d"),
            ("dL_dSigma", "dl_dsigma"),
            ("dL_dRGB", "dl_drgb"),
            ("dL_dT00", "dl_dt00"),
            ("dL_dcov3Ds", "dl_dcov3ds"),
            ("dX", "dx"),
            ("conv2D", "conv2d"),
            ("conv2DKernel", "conv2d_kernel"),
            ("cov3D_precomp", "cov3d_precomp"),
            ("computeCov2DCUDA", "compute_cov2d_cuda"),
            ("q4K", "q4k"),
            ("q4_K", "q4_k"),
            ("dOut", "d_out"),
            ("d_A", "d_a"),
            ("ldA", "ld_a"),
            ("nX", "n_x"),
            ("nBytes", "n_bytes"),
            ("fp8E4M3", "fp8_e4m3"),
            ("fp32DGEMM", "fp32_dgemm"),
            ("RGBToHSV", "rgb_to_hsv"),
            ("rgb2HSV", "rgb2_hsv"),
            ("mat3x3Mul", "mat3x3_mul"),
            ("vec2Add", "vec2_add"),
            ("vec3Dot", "vec3_dot"),
            ("vec3DOT", "vec3_dot"),
            ("__m_rowMajor_", "m_row_major"),
            ("_", ""),
        ] {
            assert_eq!(snake_case(name), expected);
        }
    }
}
