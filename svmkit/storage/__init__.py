"""The stored formats: svmkit's model file and LIBSVM's."""
