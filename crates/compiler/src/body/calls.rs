//! Uses of a name, with or without arguments: variables, constructors, functions, `new` and methods.

use colloquy_model::kernel::{
    Builtin, CellRef, Expr, Op, Pattern, PlaceId, PlaceKind, Reg, Target, Value, VariantId,
};
use colloquy_syntax::{Kind, Node};

use super::names::{Bound, Reference};
use super::threads::Mark;
use super::{Body, Mode, Position, Typed};
use crate::items::{Item, Params};
use crate::types::{Head, Ty, counted};

impl Body<'_> {
    /// `node` is `callee`, or a call of it. Empty parentheses may be left out.
    pub(super) fn application(&mut self, node: &Node, callee: &Node, position: Position) -> Typed {
        if self.sees_all && callee.is_keyword("fireable") && !node.listed(Kind::Args).is_empty() {
            return self.fireable(node);
        }
        if let Some(answer) = self.directory(node, callee) {
            return answer;
        }
        let value = match self.reference(callee) {
            Reference::Field(cell, PlaceKind::Bag | PlaceKind::Queue, ty) => {
                return self.look_at(node, cell, &ty, position);
            }
            Reference::Operation(port) if port.operation.is_port => {
                return self.port_call(node, &port, position);
            }
            Reference::Operation(method) => return self.method_call(node, &method),
            Reference::Library(receiver, name) => return self.library_method(node, receiver, &name),
            Reference::Item(Item::Function(function)) => return self.function_call(node, function),
            Reference::Item(Item::BuiltInFunction(name)) => return self.library_function(node, name),
            Reference::Item(Item::Variant(data, index)) => return self.construct(node, data, index),
            Reference::Item(Item::Data(data))
                if node.kind() == Kind::Call && self.compiler.items.data[data].is_record =>
            {
                return self.construct(node, data, 0);
            }
            Reference::Item(Item::Class(class)) if self.compiler.kind_without_new(class).is_some() => {
                return self.new_agent(node, class);
            }
            Reference::Item(Item::Class(_)) => {
                return self.error_with_help(
                    callee,
                    format!("`{}` is a class", callee.text()),
                    format!("to create an object, write `new {}`", node.text()),
                );
            }
            Reference::Item(Item::Const(index)) => self
                .compiler
                .constant(index)
                .map_or_else(|| self.failed(), |(value, ty)| Typed::constant(value, ty)),
            Reference::Item(item) => self.all_values(callee, item),
            Reference::Field(cell, kind, ty) => self.variable(callee, cell, kind, ty),
            Reference::Local(index) => self.local(index),
            Reference::Value(value) => value,
        };
        if node.kind() == Kind::Call && !value.ty.is_void() {
            return self.error(
                callee,
                format!("`{}` is a `{}`, and takes no arguments", callee.text(), self.show(&value.ty)),
            );
        }
        value
    }

    pub(super) fn local(&mut self, index: usize) -> Typed {
        let local = &mut self.locals[index];
        let (value, mutable) = (local.value.clone(), local.mutable);
        local.unused = None;
        self.open_params.note_use(&value.expr, self.routine.code.len());
        // The rest of the expression may assign the variable before this part is evaluated.
        if mutable { Typed::in_reg(self.store(value.expr), value.ty) } else { value }
    }

    pub(super) fn variable(&mut self, node: &Node, cell: CellRef, kind: PlaceKind, ty: Ty) -> Typed {
        if kind == PlaceKind::Var {
            self.require(node, Mode::Setup, "read a variable");
        }
        let to = self.temporary();
        self.emit(Op::Get { cell, to });
        Typed::in_reg(to, ty)
    }

    /// A type used as a value is the list of its values.
    fn all_values(&mut self, node: &Node, item: Item) -> Typed {
        let ty = self.compiler.apply_type(node, item, Vec::new());
        match self.compiler.domain(&ty) {
            Some(values) => {
                Typed::constant(Value::List(values.into_iter().collect()), Ty::of(Head::List, [ty]))
            }
            None if ty.has_error() => self.failed(),
            None => self.error(node, format!("the type `{}` has too many values to list", node.text())),
        }
    }

    /// The written arguments in the order of the parameters. A label says which one it is for.
    pub(super) fn line_up(&mut self, node: &Node, params: &Params) -> Option<Vec<Node>> {
        let (written, mut slots) = (node.listed(Kind::Args), vec![None; params.len()]);
        let names = || params.iter().map(|(name, _)| name.as_str());
        let listed = || {
            Some(format!("the parameters are `{}`", names().collect::<Vec<_>>().join("`, `")))
                .filter(|_| !params.is_empty())
        };
        if written.len() != params.len() {
            let name = node.part(0).text();
            self.error_with_help(
                node,
                format!("`{name}` takes {}, not {}", counted(params.len(), "argument"), written.len()),
                listed(),
            );
            return None;
        }
        for (index, argument) in written.into_iter().enumerate() {
            let label = argument.child(Kind::Name).filter(|_| argument.kind() == Kind::Labelled);
            let slot =
                label.as_ref().map_or(Some(index), |label| names().position(|name| name == label.word()));
            match slot.filter(|slot| slots[*slot].is_none()) {
                Some(slot) => slots[slot] = Some(if label.is_some() { argument.part(1) } else { argument }),
                None => {
                    _ = self.error_with_help(&argument, "no parameter is left for this argument", listed())
                }
            }
        }
        slots.into_iter().collect()
    }

    /// Also infers the type arguments, if the parameters have `generics` of them.
    pub(super) fn arguments(
        &mut self,
        node: &Node,
        params: &Params,
        generics: usize,
    ) -> (Vec<Expr>, Vec<Ty>) {
        let Some(written) = self.line_up(node, params) else {
            return (Vec::new(), vec![Ty::Error; generics]);
        };
        let (found, mut types): (Vec<Typed>, _) =
            (written.iter().map(|argument| self.expression(argument)).collect(), vec![Ty::Never; generics]);
        params
            .iter()
            .zip(&found)
            .for_each(|((_, formal), actual)| self.compiler.infer(formal, &actual.ty, &mut types));
        let wanted = params
            .iter()
            .map(|(_, formal)| if generics > 0 { formal.substitute(&types) } else { formal.clone() });
        let each = written.iter().zip(found).zip(wanted);
        (each.map(|((argument, value), wanted)| self.coerce(argument, value, &wanted)).collect(), types)
    }

    fn construct(&mut self, node: &Node, data: usize, index: usize) -> Typed {
        let (fields, own) = (self.compiler.fields(data), &self.compiler.items.data[data]);
        let id = VariantId(own.variants.start + index as u32);
        let (fields, types) = self.arguments(node, &fields[index], own.generics.len());
        self.applied(Builtin::Variant(id), fields, Ty::of(Head::Data(data), types))
    }

    pub(super) fn call(&mut self, target: Target, arguments: Vec<Expr>) -> Reg {
        let to = self.temporary();
        self.emit(Op::Call { target, arguments, to });
        to
    }

    fn function_call(&mut self, node: &Node, index: usize) -> Typed {
        let Some(signature) = self.compiler.signature(index) else { return self.failed() };
        let function = &self.compiler.items.functions[index];
        let (routine, generics) = (function.routine, function.generics.len());
        if self.compiler.is_intrinsic(index) {
            let (name, arguments) = (function.node.part(0), self.arguments(node, &signature.params, 0).0);
            return self.intrinsic(node, name.word(), arguments, signature.result.clone());
        }
        if function.node.kind() == Kind::Extern {
            self.require(node, Mode::Fused, "call an `extern fn`");
        }
        let (arguments, types) = self.arguments(node, &signature.params, generics);
        self.called.push(index);
        Typed::in_reg(self.call(Target::Direct(routine), arguments), signature.result.substitute(&types))
    }

    pub(super) fn new_object(&mut self, node: &Node) -> Typed {
        self.require_creating(node, "create an object");
        let written = node.part(0);
        let class = match self.compiler.resolve(&written.part(0), "class", |_| Vec::new()) {
            Some(Item::Class(class)) if self.compiler.classes[class].node.kind() == Kind::Class => class,
            Some(Item::Class(class)) if let Some(kind) = self.compiler.kind_without_new(class) => {
                return self.error_with_help(
                    node,
                    format!("`{}` is {kind}", written.text()),
                    "leave out `new`".to_owned(),
                );
            }
            Some(_) => return self.error(&written, format!("`{}` is not a class", written.text())),
            None => return self.failed(),
        };
        self.compiler.check_concrete(&written, class);
        let (params, generics) =
            (self.compiler.header(class).params.clone(), self.compiler.classes[class].generics.len());
        let (arguments, ty) = if written.children().count() > 1 {
            let ty = self.type_of(&written);
            (
                self.arguments(
                    node,
                    &params
                        .iter()
                        .map(|(name, param)| (name.clone(), param.substitute(ty.parts())))
                        .collect(),
                    0,
                )
                .0,
                ty,
            )
        } else {
            let (arguments, types) = self.arguments(node, &params, generics);
            (arguments, Ty::of(Head::Object(class), types))
        };
        if ty.parts().iter().any(|part| part.any(&mut |ty| *ty == Ty::Never)) {
            let help = format!("name the types, as in `new {}<Int>`", written.text());
            return self.error_with_help(
                &written,
                format!("the arguments do not tell which `{}` this is", written.text()),
                help,
            );
        }
        Typed::in_reg(self.call(Target::Direct(self.compiler.classes[class].create), arguments), ty)
    }

    pub(super) fn target(&mut self, node: &Node, bound: &Bound) -> Target {
        match bound.operation.routine.filter(|_| bound.is_direct) {
            Some(routine) => return Target::Direct(routine),
            None if bound.is_direct => {
                _ = self.error(node, format!("`{}` has no body in the parent class", bound.name))
            }
            None => {}
        }
        Target::Virtual(bound.operation.selector)
    }

    fn method_call(&mut self, node: &Node, method: &Bound) -> Typed {
        self.require(node, Mode::Step, "call a method");
        let (mut arguments, _) = self.arguments(node, &method.operation.signature.params, 0);
        arguments.insert(0, method.receiver.clone());
        let target = self.target(node, method);
        self.await_call(target, arguments, method.operation.signature.result.clone())
    }

    /// Creates the call, ends the step, and in a later one takes the result and ends the call.
    pub(super) fn await_call(&mut self, target: Target, arguments: Vec<Expr>, ty: Ty) -> Typed {
        let (owner, result) = (self.call(target, arguments), self.temporary());
        self.mark(Mark::Call(owner));
        for (place, pattern) in [(PlaceId::RESULT, Pattern::Bind(result)), (PlaceId::EXISTS, Pattern::Any)] {
            self.emit(Op::Take { cell: CellRef { owner, place }, pattern, times: Expr::ONE });
        }
        Typed::in_reg(result, ty)
    }
}
