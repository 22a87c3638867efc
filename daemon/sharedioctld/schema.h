// The database's tables, and which files may be opened as such.
#pragma once

#include "daemon/sharedioctld/database.h"

namespace sharedio {

// Makes the tables in a new file. Throws InputError, and has written nothing, if the file is
// damaged, is another program's, or is from a later release.
void prepare_database(Database& database, const std::string& path);

}  // namespace sharedio
