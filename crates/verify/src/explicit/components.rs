//! The strongly connected components that have no way out (Tarjan's algorithm, without recursion).

use super::store::StateId;
use crate::{Budget, Limit};

const UNSEEN: u32 = 0;
const DONE: u32 = u32::MAX;

struct Frame {
    state: StateId,
    next_arc: u32,
    /// The lowest position on the stack that the state is known to reach.
    low: u32,
    /// Whether its component has an arc to another one.
    leaks: bool,
}

/// Visits each final component while `visit` returns true, and says whether it always did.
pub fn all_final_components<'g>(
    states: usize,
    successors: impl Fn(usize) -> &'g [StateId],
    budget: &Budget,
    mut visit: impl FnMut(&[StateId]) -> bool,
) -> Result<bool, Limit> {
    budget.afford(states * (8 + size_of::<Frame>()))?;
    // A state on the stack is numbered by its position there, from 1.
    let mut position = vec![UNSEEN; states];
    let (mut stack, mut frames): (Vec<StateId>, Vec<Frame>) = Default::default();
    let (mut turns, mut roots) = (0u32, 0..states as StateId);
    loop {
        let Some(frame) = frames.last_mut() else {
            let Some(root) = roots.find(|state| position[*state as usize] == UNSEEN) else { return Ok(true) };
            position[root as usize] = 1;
            stack.push(root);
            frames.push(Frame { state: root, next_arc: 0, low: 1, leaks: false });
            continue;
        };
        turns = turns.wrapping_add(1);
        if turns.is_multiple_of(1 << 16) {
            budget.poll()?;
        }
        if let Some(&target) = successors(frame.state as usize).get(frame.next_arc as usize) {
            frame.next_arc += 1;
            match position[target as usize] {
                UNSEEN => {
                    stack.push(target);
                    position[target as usize] = stack.len() as u32;
                    frames.push(Frame { state: target, next_arc: 0, low: stack.len() as u32, leaks: false });
                }
                DONE => frame.leaks = true,
                on_stack => frame.low = frame.low.min(on_stack),
            }
            continue;
        }
        let (low, mut leaks) = (frame.low, frame.leaks);
        if low == position[frame.state as usize] {
            if !leaks && !visit(&stack[low as usize - 1..]) {
                return Ok(false);
            }
            stack.drain(low as usize - 1..).for_each(|state| position[state as usize] = DONE);
            leaks = true;
        }
        frames.pop();
        if let Some(parent) = frames.last_mut() {
            parent.low = parent.low.min(low);
            parent.leaks |= leaks;
        }
    }
}
