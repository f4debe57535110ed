use super::Running;
use crate::Error;
use colloquy_model::kernel::{Instance, Value};
pub const EXPORTS: [&str; 2] = ["Posted_", "Listed_"];
#[derive(Default)]
pub struct Ledger;
#[derive(serde::Serialize, serde::Deserialize)]
pub struct LedgerImage;
impl LedgerImage {
    pub fn restored(self, _: &colloquy_runtime::image::Restorer) -> Result<Ledger, String> {
        Ok(Ledger)
    }
}
pub struct Gateway;
pub enum News {}
impl Gateway {
    pub fn new(_: Ledger) -> Self {
        Self
    }
    pub fn knows(&self, _: &Instance) -> bool {
        false
    }
    pub fn is_holding(&self) -> bool {
        false
    }
    pub fn is_congested(&self) -> bool {
        false
    }
    pub fn image(&self) -> LedgerImage {
        LedgerImage
    }
}
impl Running<'_> {
    pub(super) fn export(&mut self, _: &Value) -> bool {
        false
    }
    pub(super) fn pinned(&mut self) -> Vec<Instance> {
        vec![]
    }
    pub(super) fn forget(&mut self, _: &Instance) {}
    pub(super) fn release(&mut self) {}
    pub(super) fn admit(&mut self) {}
    pub(super) fn disconnect(&mut self) {}
    pub(super) fn connect(&mut self) -> Result<(), Error> {
        Ok(())
    }
    pub(super) fn hear(&mut self, _: News) -> Result<(), Error> {
        Ok(())
    }
    pub(super) fn is_settled(&mut self, q: bool) -> Result<bool, Error> {
        Ok(q)
    }
    pub(super) fn name_outside(&self, a: &Instance) -> String {
        self.run.world.names.instance(a).into()
    }
}
