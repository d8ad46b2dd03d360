#include "ops/family.h"
