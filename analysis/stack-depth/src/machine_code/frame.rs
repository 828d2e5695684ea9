//! The whole size of a frame.

use super::effect::Effect;

/// `reserved` is clang's figure, which is what the prologue reserves. It lacks the return address,
/// what realigning the stack skips, and the arguments that are pushed just before a call.
pub fn size(reserved: u64, return_address: u64, effects: &[Effect]) -> u64 {
    let (mut prologue, mut skipped, mut pushed, mut most_pushed) = (0_u64, 0, 0_u64, 0);
    for &effect in effects {
        match effect {
            Effect::Grow(bytes) if prologue < reserved => {
                prologue = prologue.saturating_add_signed(bytes.max(0));
            }
            Effect::Grow(bytes) => {
                pushed = pushed.saturating_add_signed(bytes);
                most_pushed = most_pushed.max(pushed);
            }
            Effect::Align(alignment) => skipped = skipped.max(alignment),
            Effect::Direct(..) | Effect::Indirect | Effect::Undecodable => {}
        }
    }
    let parts = [return_address, reserved.max(prologue), skipped, most_pushed];
    parts.into_iter().fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Effect::Grow;
    use super::size;

    proptest! {
        #[test]
        fn a_frame_has_its_return_address_and_pushed_arguments(reserved in 1..5000_i64, pushed in 0..64_i64) {
            let effects = [Grow(reserved), Grow(pushed), Grow(-pushed), Grow(pushed), Grow(-pushed)];
            prop_assert_eq!(size(reserved as u64, 8, &effects), (8 + reserved + pushed) as u64);
        }
    }

    #[test]
    fn a_frame_past_all_bounds_does_not_wrap_to_a_small_one() {
        assert_eq!(size(u64::MAX - 3, 8, &[]), u64::MAX);
    }
}
