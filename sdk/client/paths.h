/* The methods of the Outbox service. */
#pragma once

#define AC_PATH_COMMIT "/aftercommit.v1.Outbox/Commit"
#define AC_PATH_TRANSACT "/aftercommit.v1.Outbox/Transact"
#define AC_PATH_IMPORT "/aftercommit.v1.Outbox/Import"
