//! Grants as the text of an `aclitem`.

use fulmar_state::{Grant, RoleId};

use crate::Names;

impl Names<'_> {
    /// Such as `alice=r*w/bob`.
    pub(crate) fn acl_item(self, grant: &Grant) -> String {
        let mut item = self.acl_role(grant.grantee) + "=";
        for privilege in grant.privileges.iter() {
            item.push(privilege.letter());
            item.extend(grant.grantable.contains(privilege).then_some('*'));
        }
        item + "/" + &self.acl_role(grant.grantor)
    }

    pub(crate) fn acl_items(self, grants: &[Grant]) -> Vec<String> {
        grants.iter().map(|grant| self.acl_item(grant)).collect()
    }

    /// `None` while the object has the grants that its kind starts with.
    pub(crate) fn acl(self, oid: u32) -> Option<Vec<String>> {
        self.catalog.properties(oid).grants.as_deref().map(|grants| self.acl_items(grants))
    }

    fn acl_role(self, role: RoleId) -> String {
        let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        match self.catalog.role(role) {
            _ if role == RoleId::PUBLIC => String::new(),
            Some(role) if is_plain(&role.name) => role.name.clone(),
            Some(role) => format!("\"{}\"", role.name.replace('"', "\"\"")),
            None => role.0.to_string(),
        }
    }
}
