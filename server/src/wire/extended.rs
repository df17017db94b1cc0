//! The extended protocol: Parse, Bind, Describe, Execute and Close.

use std::pin::pin;

use bytes::Bytes;
use fulmar_engine::{Field, Formats};
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, TARGET_TYPE_BYTE_PORTAL,
    TARGET_TYPE_BYTE_STATEMENT,
};

use super::bind::Bind;
use super::frontend::violation;
use super::{Connection, Stop};

impl Connection {
    pub(super) async fn parse(&mut self, parse: Parse) -> Result<(), Stop> {
        let preparing = self.session.prepare(parse.name.unwrap_or_default(), parse.query, &parse.type_oids);
        self.socket.attend(pin!(preparing)).await?;
        self.socket.output.send(ParseComplete::new());
        Ok(())
    }

    pub(super) async fn bind(&mut self, body: Bytes) -> Result<(), Stop> {
        let bind = Bind::decode(&body)?;
        let binding = self.session.bind(bind.portal, bind.statement);
        let mut portal = self.socket.attend(pin!(binding)).await?;
        let formats = match portal.statement().fields() {
            Some(fields) => bind.result_formats(fields.len())?,
            None => Formats::TEXT,
        };
        let (types, style) = (portal.statement().parameters(), self.session.style());
        let values = if bind.is_small() {
            bind.values(types, style)?
        } else {
            let (types, style) = (types.to_vec(), style.clone());
            self.session.offload(move || Bind::decode(&body)?.values(&types, &style)).await?
        };
        portal.supply(values, formats);
        self.session.keep_portal(portal);
        self.socket.output.send(BindComplete::new());
        Ok(())
    }

    pub(super) async fn describe(&mut self, describe: Describe) -> Result<(), Stop> {
        let name = name(&describe.name);
        match describe.target_type {
            TARGET_TYPE_BYTE_STATEMENT => {
                let statement = self.socket.attend(pin!(self.session.describe(name))).await?;
                let oids = statement.parameters().iter().map(|ty| ty.oid()).collect();
                self.socket.output.send(ParameterDescription::new(oids));
                self.describe_rows(statement.fields(), &Formats::TEXT);
            }
            TARGET_TYPE_BYTE_PORTAL => {
                let portal = self.socket.attend(pin!(self.session.describe_portal(name))).await?;
                self.describe_rows(portal.statement().fields(), portal.formats());
                self.session.keep_portal(portal);
            }
            other => return Err(violation(format!("invalid DESCRIBE message subtype {other}")).into()),
        }
        Ok(())
    }

    fn describe_rows(&mut self, fields: Option<&[Field]>, formats: &Formats) {
        match fields {
            Some(fields) => self.socket.output.row_description(fields, formats),
            None => self.socket.output.send(NoData::new()),
        }
    }

    pub(super) async fn execute(&mut self, execute: Execute) -> Result<(), Stop> {
        let mut portal = self.session.take_portal(name(&execute.name))?;
        let max_rows = usize::try_from(execute.max_rows).ok().filter(|&rows| rows > 0).unwrap_or(usize::MAX);
        if let Some(tag) = self.run(&mut portal, max_rows, false).await? {
            self.socket.output.command_complete(tag);
        }
        self.session.keep_portal(portal);
        Ok(())
    }

    pub(super) fn close(&mut self, close: Close) -> Result<(), Stop> {
        match close.target_type {
            TARGET_TYPE_BYTE_STATEMENT => self.session.close_statement(name(&close.name)),
            TARGET_TYPE_BYTE_PORTAL => self.session.close_portal(name(&close.name)),
            other => return Err(violation(format!("invalid CLOSE message subtype {other}")).into()),
        }
        self.socket.output.send(CloseComplete::new());
        Ok(())
    }
}

/// The unnamed statement or portal has the empty name.
fn name(name: &Option<String>) -> &str {
    name.as_deref().unwrap_or_default()
}
