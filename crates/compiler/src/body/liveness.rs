//! Which registers are still needed where. Only those go into a state, so dead values split no states.

use std::sync::Arc;

use colloquy_model::kernel::{Expr, Op, Pattern, Pc, Reg};

/// For each position, in ascending order.
pub fn of(code: &[Op]) -> Vec<Arc<[Reg]>> {
    let mut live: Vec<Arc<[Reg]>> = vec![Arc::from([]); code.len()];
    let (mut changed, mut needed) = (true, Vec::new());
    // Without a loop, one pass backwards settles everything.
    let has_loop = (0..).zip(code).any(|(pc, op)| successors(op, pc).any(|next| next <= pc));
    while std::mem::take(&mut changed) {
        for (pc, op) in code.iter().enumerate().rev() {
            needed.clear();
            successors(op, pc as Pc).for_each(|next| needed.extend_from_slice(&live[next as usize]));
            transfer(op, &mut needed);
            needed.sort_unstable();
            needed.dedup();
            if *live[pc] != *needed {
                let same_as_next = live.get(pc + 1).filter(|next| ***next == *needed).cloned();
                (live[pc], changed) = (same_as_next.unwrap_or_else(|| needed.as_slice().into()), has_loop);
            }
        }
    }
    live
}

pub fn successors(op: &Op, pc: Pc) -> impl Iterator<Item = Pc> {
    let (goes_on, jumps) = match op {
        Op::Jump(target) => (false, std::slice::from_ref(target)),
        Op::Fork(targets) => (false, targets.as_slice()),
        Op::Match { otherwise, .. } => (true, otherwise.as_slice()),
        Op::Test { end, .. } => (true, std::slice::from_ref(end)),
        Op::Return(_) | Op::Fail(_) | Op::Done | Op::Enter { .. } => (false, &[][..]),
        _ => (true, &[][..]),
    };
    jumps.iter().copied().chain(goes_on.then_some(pc + 1))
}

/// Turns the registers needed after the operation into those needed before it.
pub fn transfer(op: &Op, needed: &mut Vec<Reg>) {
    let read = |expr: &Expr, needed: &mut Vec<Reg>| expr.for_each_read(&mut |reg| needed.push(reg));
    if let Some(pattern) = op.pattern() {
        let mut leaves = Vec::new();
        pattern.for_each_leaf(&mut |leaf| leaves.push(leaf));
        for leaf in leaves.into_iter().rev() {
            match leaf {
                Pattern::Bind(bound) => needed.retain(|reg| reg != bound),
                Pattern::Unify(reg) => needed.push(*reg),
                Pattern::Equal(expr) => read(expr, needed),
                _ => {}
            }
        }
    }
    if let Op::Count { to, .. }
    | Op::Remaining { to, .. }
    | Op::Get { to, .. }
    | Op::Test { to, .. }
    | Op::New { to, .. }
    | Op::Call { to, .. } = op
    {
        needed.retain(|reg| reg != to);
    }
    if let Op::Take { cell, .. }
    | Op::Read { cell, .. }
    | Op::Put { cell, .. }
    | Op::Clear(cell)
    | Op::Remaining { cell, .. }
    | Op::Count { cell, .. }
    | Op::Get { cell, .. }
    | Op::Set { cell, .. } = op
    {
        needed.push(cell.owner);
    }
    match op {
        Op::Match { value, .. }
        | Op::Set { value, .. }
        | Op::Pick { from: value, .. }
        | Op::Take { times: value, .. } => read(value, needed),
        Op::After(value) | Op::Return(value) | Op::Fail(value) | Op::Note(value) | Op::Backlog(value) => {
            read(value, needed)
        }
        Op::Put { value, times, .. } => [value, times].into_iter().for_each(|expr| read(expr, needed)),
        Op::Append { to, value } => [&Expr::Reg(*to), value].into_iter().for_each(|expr| read(expr, needed)),
        Op::Call { arguments, .. } => arguments.iter().for_each(|argument| read(argument, needed)),
        Op::Enter { instance, .. } => needed.push(*instance),
        _ => {}
    }
}
