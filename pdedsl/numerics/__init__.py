"""The methods of the classical engines that do not depend on the kind of mesh."""
