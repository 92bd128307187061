"""Support vector machines composed from interchangeable parts."""
