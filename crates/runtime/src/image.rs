//! A run as data, for its journal. Nets, places and variants go by their names, so that an image does not depend on
//! how a release numbers them.
//!
//! These types are a stored format: a change to one needs a new version of the journal, and a migration.

use std::sync::atomic::Ordering::Relaxed;

use colloquy_model::kernel::{Instance, Model, NetId, Value, VariantId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::host::{Calling, Question};
use crate::object::{Address, Object, Tally, address};
use crate::stock::is_timed;
use crate::world::Slot;
use crate::{Run, Time, World};

#[derive(Serialize, Deserialize)]
pub enum Stored {
    Unbound,
    Unit,
    Bool(bool),
    Int(i64),
    Float(f64),
    Duration(i64),
    Str(String),
    Tuple(Vec<Stored>),
    List(Vec<Stored>),
    Set(Vec<Stored>),
    Map(Vec<Stored>),
    Variant(u32, Vec<Stored>),
    /// Its net and its number.
    Ref(u32, u64),
}

/// What the numbers in images stand for.
#[derive(Serialize, Deserialize)]
pub struct Legend {
    /// Each with the names of its cells.
    nets: Vec<(String, Vec<String>)>,
    variants: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ObjectImage {
    me: Stored,
    /// The object that a call is made for, or the initial one that an object belongs to.
    owner: Option<Stored>,
    /// For each cell, its tokens with their copies and their arrival.
    cells: Vec<Vec<(Stored, u64, Time)>>,
    tally: Tally,
    is_halted: bool,
    calling: Option<CallingImage>,
}

#[derive(Serialize, Deserialize)]
struct CallingImage {
    at: Address,
    transition: String,
    seed: u64,
    answers: Vec<AnswerImage>,
}

/// The function's name, its arguments, how many calls of it came earlier, and its result.
type AnswerImage = (String, Vec<Stored>, usize, Result<Stored, String>);

impl From<&Value> for Stored {
    fn from(value: &Value) -> Self {
        let parts = || value.parts().iter().map(Self::from).collect();
        match value {
            Value::Unbound => Self::Unbound,
            Value::Unit => Self::Unit,
            Value::Bool(holds) => Self::Bool(*holds),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(number.0),
            Value::Duration(time) => Self::Duration(*time),
            Value::Str(text) => Self::Str(text.to_string()),
            Value::Tuple(_) => Self::Tuple(parts()),
            Value::List(_) => Self::List(parts()),
            Value::Set(_) => Self::Set(parts()),
            Value::Map(_) => Self::Map(parts()),
            Value::Variant(id, _) => Self::Variant(id.0, parts()),
            Value::Ref(instance) => instance.into(),
        }
    }
}

impl From<&Instance> for Stored {
    fn from(instance: &Instance) -> Self {
        Self::Ref(instance.net().0, instance.number())
    }
}

/// For each old name, the position of the new one that is the same and has as many like it before it.
fn matched<'n>(
    old: impl Iterator<Item = &'n String>,
    new: impl Iterator<Item = &'n String>,
) -> Vec<Option<usize>> {
    let mut positions = FxHashMap::<&String, std::collections::VecDeque<usize>>::default();
    new.enumerate().for_each(|(at, name)| positions.entry(name).or_default().push_back(at));
    old.map(|name| positions.get_mut(name)?.pop_front()).collect()
}

impl World<'_> {
    pub fn legend(&self) -> Legend {
        let net = |(net, layout): (&colloquy_model::kernel::Net, &crate::object::Layout)| {
            (
                net.name.clone(),
                layout.places.iter().map(|(place, _)| self.model[*place].name.clone()).collect(),
            )
        };
        Legend {
            nets: self.model.nets.iter().zip(&self.layouts).map(net).collect(),
            variants: self.model.variants.iter().map(|variant| variant.name.clone()).collect(),
        }
    }

    /// For each net, how many of its instances have been numbered.
    pub fn serials(&self) -> Vec<u64> {
        self.serials.iter().map(|count| count.load(Relaxed)).collect()
    }
}

impl Run<'_> {
    /// Gives each address at which something has changed since this was last called, or all addresses.
    pub fn changes<E>(
        &mut self,
        all: bool,
        mut keep: impl FnMut(Address, Option<ObjectImage>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut dirty: Vec<Address> =
            self.crew.iter_mut().flat_map(|(worker, _)| worker.dirty.drain(..)).collect();
        dirty.extend((0..self.world.slots.len() as Address).filter(|_| all));
        dirty.sort_unstable();
        dirty.dedup();
        dirty.into_iter().try_for_each(|at| keep(at, self.image(at)))
    }

    pub fn has_changes(&self) -> bool {
        self.crew.iter().any(|(worker, _)| !worker.dirty.is_empty())
    }

    fn image(&mut self, at: Address) -> Option<ObjectImage> {
        let (model, object) = (self.world.model, self.world.slots[at as usize].own());
        object.is_dirty = false;
        let me = object.instance()?;
        let cell = |(stock, (_, kind)): (&crate::stock::Stock, &(_, _))| match is_timed(*kind) {
            true => stock
                .runs()
                .flat_map(|(token, _)| stock.arrivals(token).map(|arrival| (token.into(), 1, arrival)))
                .collect(),
            false => stock.runs().map(|(token, copies)| (token.into(), copies, 0)).collect(),
        };
        let answer = |(question, answer): &(Question, crate::Answer)| {
            let name =
                model[question.function].names[question.arguments.len()].as_deref().unwrap_or_default();
            (
                name.into(),
                question.arguments.iter().map(Stored::from).collect(),
                question.earlier,
                answer.as_ref().map(Stored::from).map_err(Clone::clone),
            )
        };
        let calling = object.actor.calling.as_ref().map(|calling| CallingImage {
            at: calling.at,
            transition: model[calling.transition].name.clone(),
            seed: calling.seed,
            answers: calling.answers.iter().map(answer).collect(),
        });
        let owner = if model[me.net()].is_method { model.principal(me) } else { me.founder() };
        Some(ObjectImage {
            me: me.into(),
            owner: (!me.is_initial()).then(|| owner.into()),
            cells: object.cells.iter().zip(&self.world.layouts[me.net().index()].places).map(cell).collect(),
            tally: object.tally,
            is_halted: object.actor.is_halted,
            calling,
        })
    }
}

/// Turns images back into a world. An error says what the model lacks.
pub struct Restorer<'a> {
    world: World<'a>,
    legend: Legend,
    nets: Vec<Option<usize>>,
    variants: Vec<Option<usize>>,
    instances: FxHashMap<(u32, u64), Instance>,
    /// A variant whose first field depends on the process that made it, and what that has become.
    pub translation: Option<(VariantId, Translate<'a>)>,
}

pub type Translate<'a> = Box<dyn Fn(&Value) -> Option<Value> + 'a>;

const DAMAGED: &str = "it is damaged";

impl<'a> Restorer<'a> {
    pub fn new(model: &'a Model, legend: Legend, images: &[ObjectImage]) -> Result<Self, String> {
        let nets = matched(legend.nets.iter().map(|(name, _)| name), model.nets.iter().map(|net| &net.name));
        let variants = matched(legend.variants.iter(), model.variants.iter().map(|variant| &variant.name));
        let mut restorer = Self {
            world: World::empty(model),
            legend,
            nets,
            variants,
            instances: FxHashMap::default(),
            translation: None,
        };
        // Owners come before what they own.
        let mut images: Vec<&ObjectImage> = images.iter().collect();
        images.sort_by_key(|image| {
            (image.owner.is_some(), restorer.instance(&image.me).is_ok_and(|own| model[own.net()].is_method))
        });
        for image in images {
            let (Stored::Ref(net, number), mut me) = (&image.me, restorer.instance(&image.me)?) else {
                return Err(DAMAGED.into());
            };
            if let Some(owner) = &image.owner {
                me = Instance::created(me.net(), &restorer.instance(owner)?, (model.start, 0), *number);
            }
            restorer.instances.insert((*net, *number), me);
        }
        Ok(restorer)
    }

    pub fn instance(&self, stored: &Stored) -> Result<Instance, String> {
        let Stored::Ref(net, number) = stored else { return Err(DAMAGED.into()) };
        let name = &self.legend.nets.get(*net as usize).ok_or(DAMAGED)?.0;
        let own = self.nets[*net as usize].ok_or_else(|| format!("the model has no `{name}`"))?;
        Ok(self
            .instances
            .get(&(*net, *number))
            .cloned()
            .unwrap_or_else(|| Instance::initial(NetId::new(own), *number)))
    }

    pub fn value(&self, stored: &Stored) -> Result<Value, String> {
        let each =
            |parts: &[Stored]| parts.iter().map(|part| self.value(part)).collect::<Result<Vec<_>, _>>();
        Ok(match stored {
            Stored::Unbound => Value::Unbound,
            Stored::Unit => Value::Unit,
            Stored::Bool(holds) => Value::Bool(*holds),
            Stored::Int(number) => Value::Int(*number),
            Stored::Float(number) => Value::Float((*number).into()),
            Stored::Duration(time) => Value::Duration(*time),
            Stored::Str(text) => Value::text(text),
            Stored::Tuple(parts) => Value::tuple(each(parts)?),
            Stored::List(parts) => Value::List(each(parts)?.into_iter().collect()),
            // The order of instances and variants may have changed.
            Stored::Set(parts) => Value::set(each(parts)?),
            Stored::Map(pairs) => Value::Map(Value::set(each(pairs)?).parts().iter().cloned().collect()),
            Stored::Variant(id, fields) => {
                let (name, mut fields) =
                    (self.legend.variants.get(*id as usize).ok_or(DAMAGED)?, each(fields)?);
                let id = VariantId::new(
                    self.variants[*id as usize].ok_or_else(|| format!("the model has no `{name}`"))?,
                );
                if let Some(((_, translate), first)) =
                    self.translation.as_ref().filter(|(own, _)| *own == id).zip(fields.first_mut())
                {
                    *first = translate(first).ok_or("an agent stands where its role cannot")?;
                }
                Value::Variant(id, fields.into_iter().collect())
            }
            Stored::Ref(..) => Value::Ref(self.instance(stored)?),
        })
    }

    fn calling(
        &self,
        image: &CallingImage,
        functions: &[(String, colloquy_model::kernel::RoutineId)],
    ) -> Result<Calling, String> {
        let lacks = |name: &str| format!("the model has no `{name}`");
        let transition = self.world.model.transitions.iter().position(|own| own.name == image.transition);
        let mut answers = Vec::new();
        for (name, arguments, earlier, result) in &image.answers {
            let function = functions.iter().find(|(own, _)| own == name).ok_or_else(|| lacks(name))?.1;
            let arguments =
                arguments.iter().map(|argument| self.value(argument)).collect::<Result<_, _>>()?;
            let result = match result {
                Ok(result) => Ok(self.value(result)?),
                Err(why) => Err(why.clone()),
            };
            answers.push((Question { function, arguments, earlier: *earlier }, result));
        }
        let transition =
            colloquy_model::kernel::TransitionId::new(transition.ok_or_else(|| lacks(&image.transition))?);
        Ok(Calling { at: image.at, transition, seed: image.seed, answers, open: None })
    }

    fn object(&self, image: &ObjectImage, legend: &Legend) -> Result<Object, String> {
        let (Stored::Ref(net, _), me) = (&image.me, self.instance(&image.me)?) else {
            return Err(DAMAGED.into());
        };
        let ((name, old), layout) = (&self.legend.nets[*net as usize], &self.world.layouts[me.net().index()]);
        let cells = matched(old.iter(), legend.nets[me.net().index()].1.iter());
        let mut object = Object::new(me, layout);
        for ((tokens, cell), place) in image.cells.iter().zip(cells).zip(old) {
            for (token, copies, arrival) in tokens {
                let cell = cell.ok_or_else(|| format!("`{name}` has no `{place}`"))?;
                object.cells[cell].put(layout.places[cell].1, self.value(token)?, *copies, *arrival);
            }
        }
        (object.tally, object.actor.is_halted) = (image.tally, image.is_halted);
        Ok(object)
    }

    /// `functions` are the `extern fn`s, by name.
    pub fn world(
        mut self,
        images: &[ObjectImage],
        serials: &[u64],
        functions: &[(String, colloquy_model::kernel::RoutineId)],
    ) -> Result<World<'a>, String> {
        let (model, legend) = (self.world.model, self.world.legend());
        let size =
            self.instances.values().map(|instance| address(instance) as usize + 1).max().ok_or(DAMAGED)?;
        self.world.slots.resize_with(size, Slot::default);
        for image in images {
            let mut object = self.object(image, &legend)?;
            object.actor.calling = image
                .calling
                .as_ref()
                .map(|calling| self.calling(calling, functions).map(Box::new))
                .transpose()?;
            *self.world.object(address(&self.instance(&image.me)?)) = object;
        }
        for call in
            self.world.instances().filter(|instance| model[instance.net()].is_method).collect::<Vec<_>>()
        {
            let slot = self.world.slots.get_mut(address(model.principal(&call)) as usize).map(Slot::own);
            slot.into_iter().for_each(|principal| principal.actor.calls.push(address(&call)));
        }
        self.world.name_all();
        for (net, count) in self.nets.iter().zip(serials) {
            net.iter().for_each(|net| _ = self.world.serials[*net].fetch_max(*count, Relaxed));
        }
        Ok(self.world)
    }
}
