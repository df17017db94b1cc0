//! ALTER NODE, DROP NODE and ALTER CLUSTER.

use fulmar_state::{NodeId, check_set_name};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use super::syntax::Positioned;
use crate::{ClusterCommand, NodeName};

impl Cursor {
    pub fn cluster_command(&mut self) -> Result<ClusterCommand> {
        if self.eat("drop node") {
            let if_exists = self.eat("if exists");
            return Ok(ClusterCommand::DropNode { node: self.node_name()?, if_exists });
        }
        let command = if self.eat("alter node") {
            let node = self.node_name()?;
            let name = self.parameter_of("node", &["roles", "server_set"])?;
            let (position, value) = (self.position(), self.string()?);
            let command = match name {
                "roles" => value.parse().map(|roles| ClusterCommand::SetRoles { node, roles }),
                _ => check_set_name(&value).map(|()| ClusterCommand::MoveToSet { node, set: value }),
            };
            command.map_err(|error| error.at(position))?
        } else {
            self.expect("alter cluster")?;
            match self.parameter_of("cluster", &["leader", "feature_level"])? {
                "leader" => ClusterCommand::SetLeader(self.node_name()?),
                name => ClusterCommand::SetFeatureLevel(self.whole_number(name)?),
            }
        };
        if self.at(",") {
            return Err(self.unsupported("more than one parameter in this statement"));
        }
        self.expect(")").map(|()| command)
    }

    /// Reads `SET (name =`.
    fn parameter_of(&mut self, object: &str, names: &[&'static str]) -> Result<&'static str> {
        self.expect("set (")?;
        let name = self.label()?;
        let Some(known) = names.iter().find(|known| **known == name.value) else {
            let message = format!("unrecognized {object} parameter \"{}\"", name.value);
            let hint = format!("Available parameters: {}.", names.join(", "));
            return Err(Error::new(SqlState::InvalidParameterValue, message).hint(hint).at(name.position()));
        };
        self.expect("=").map(|()| *known)
    }

    /// An id may be quoted, since an address has a port and so is never a number.
    fn node_name(&mut self) -> Result<NodeName> {
        if matches!(self.token(0), Token::Number(..)) {
            return self.whole_number("node id").map(NodeId).map(NodeName::Id);
        }
        let text = self.string()?;
        Ok(text.parse().map_or(NodeName::Address(text), |id| NodeName::Id(NodeId(id))))
    }

    fn whole_number<T: std::str::FromStr>(&mut self, what: &str) -> Result<T> {
        let (position, text) = (self.position(), self.plain_value()?);
        let invalid =
            |_| Error::new(SqlState::InvalidParameterValue, format!("invalid {what}: \"{text}\"")).at(position);
        text.parse().map_err(invalid)
    }
}
