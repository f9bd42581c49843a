/* Finds the pointers in a kernel's argument by their type. Their bits alone would not do: two ints
 * side by side can look like an address. */
#ifndef EMULATOR_POINTER_FIELDS_H
#define EMULATOR_POINTER_FIELDS_H

#include <type_traits>
#include <utility>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace emulator
{

/* Initialises any scalar, and nothing else, so a list of them descends into structs and arrays. */
template <size_t> struct Probe {
    void *marker;

    template <class T, class = std::enable_if_t<std::is_scalar_v<T>>> operator T() const
    {
        if constexpr (std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>>)
            return static_cast<T>(marker);
        else
            return T{};
    }
};

template <class T, class Indices, class = void> constexpr bool has_fields = false;
template <class T, size_t... I>
constexpr bool has_fields<T, std::index_sequence<I...>, std::void_t<decltype(T{Probe<I>{}...})>> =
    true;

/* A T in which every pointer is `marker` and every other field is zero. */
template <class T, size_t... I> T with_marked_pointers(void *marker, std::index_sequence<I...> = {})
{
    using OneMore = std::make_index_sequence<sizeof...(I) + 1>;
    if constexpr (has_fields<T, OneMore>)
        return with_marked_pointers<T>(marker, OneMore{});
    else
        return T{Probe<I>{marker}...};
}

} // namespace emulator

#pragma GCC diagnostic pop

#endif
